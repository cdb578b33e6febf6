import type { Expirable } from '../../api/expirable.js';
import type { TimeUnit } from '../../api/time-unit.js';
import { mustBe } from '../../api/options/checks.js';
import { rejectSurplus, warnOfSurplus } from '../../api/options/surplus.js';
import type { Argument, Operation } from '../../redis/protocol/operation.js';
import type { Transport } from '../../redis/transport/transport.js';
import { checkLife } from './counters.js';
import { yesOrNo } from '../../lease/results.js';

const ABSENT = -2;

/** How to address a script that has the actions `lifeLeft`, `expire`, `persist` and `delete`. */
export interface Requests {
  operation(action: string, ...args: Argument[]): Operation;
  /** An operation that runs once however often it is sent. */
  once(action: string, ...args: Argument[]): Operation;
}

/** The methods that concern the life of a counter in Redis. */
export class ExpirableCounter implements Expirable {
  readonly #transport: Transport;
  readonly #requests: Requests;

  constructor(
    readonly name: string,
    transport: Transport,
    requests: Requests,
  ) {
    this.#transport = transport;
    this.#requests = requests;
  }

  getName(): string {
    return this.name;
  }

  async isExists(): Promise<boolean> {
    return (await this.remainTimeToLive()) !== ABSENT;
  }

  delete(): Promise<boolean> {
    return this.#change('delete');
  }

  async expire(ttl: number, unit?: TimeUnit): Promise<boolean> {
    const { name } = this;
    const life = checkLife(ttl, unit, name) || mustBe('ttl', 'a positive number', ttl, name);
    return this.#change('expire', life);
  }

  clearExpire(): Promise<boolean> {
    return this.#change('persist');
  }

  remainTimeToLive(): Promise<number> {
    return this.#transport.call(this.#requests.operation('lifeLeft'));
  }

  async #change(action: string, ...args: Argument[]): Promise<boolean> {
    return this.#transport.call(this.#requests.once(action, ...args).giving(yesOrNo));
  }
}

rejectSurplus(ExpirableCounter, { expire: 2 });
warnOfSurplus(ExpirableCounter, { isExists: 0, delete: 0, clearExpire: 0, remainTimeToLive: 0 });
