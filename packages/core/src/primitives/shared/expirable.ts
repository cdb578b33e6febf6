import type { Expirable } from '../../api/expirable.js';
import { mustBe } from '../../api/options/checks.js';
import { rejectSurplus, warnOfSurplus } from '../../api/options/surplus.js';
import type { TimeUnit } from '../../api/time-unit.js';
import { type Argument, type Operation, yesOrNo } from '../../redis/protocol/operation.js';
import type { Transport } from '../../redis/transport/transport.js';
import { checkLife } from './counters.js';

const ABSENT = -2;

/** Describes a request to a script that has the actions `lifeLeft`, `expire`, `persist` and `delete`. */
export type Requests = (action: string, ...args: Argument[]) => Operation;

/** The methods that concern the life of a counter in Redis. */
export class ExpirableCounter implements Expirable {
  readonly #transport: Transport;
  readonly #request: Requests;

  constructor(
    readonly name: string,
    transport: Transport,
    request: Requests,
  ) {
    this.#transport = transport;
    this.#request = request;
  }

  getName(): string {
    return this.name;
  }

  async isExists(): Promise<boolean> {
    return (await this.remainTimeToLive()) !== ABSENT;
  }

  delete(): Promise<boolean> {
    return this.#transport.call(this.#request('delete').giving(yesOrNo));
  }

  async expire(ttl: number, unit?: TimeUnit): Promise<boolean> {
    const { name } = this;
    const life = checkLife(ttl, unit, name) || mustBe('ttl', 'a positive number', ttl, name);
    return this.#transport.call(this.#request('expire', life).giving(yesOrNo));
  }

  clearExpire(): Promise<boolean> {
    return this.#transport.call(this.#request('persist').giving(yesOrNo));
  }

  remainTimeToLive(): Promise<number> {
    return this.#transport.call(this.#request('lifeLeft'));
  }
}

rejectSurplus(ExpirableCounter, { expire: 2 });
warnOfSurplus(ExpirableCounter, { isExists: 0, delete: 0, clearExpire: 0, remainTimeToLive: 0 });
