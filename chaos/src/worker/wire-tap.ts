import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Command } from 'ioredis';
import { type Action, actionsIn, LEASING } from '../actions.js';
import type { Clock } from '../clock.js';

/** A script call that Redis answered, with only those of its actions that can set a lease. */
export interface Exchange {
  readonly sentAt: number;
  readonly actions: readonly Action[];
}

export function concerns({ actions }: Exchange, owner: string): boolean {
  return actions.some(({ args }) => args.includes(owner) || args.includes(`${owner}:write`));
}

/** The prototype of ioredis's `Redis` or `Cluster`. */
export interface Sender {
  readonly stream?: unknown;
  sendCommand: (command: Command, ...rest: never[]) => unknown;
}

// A look at a lock names its owner too, but gives no reason to trust it for longer.
const SETS_LEASE = new RegExp(`^(${LEASING})`);
// Far more than can be answered between a grant and the moment its caller runs.
const REMEMBERED = 256;

/**
 * Watches what ioredis sends and what Redis answers, and changes neither. The checker thereby knows
 * when a hold began and was renewed without taking the library's word for it.
 */
export class WireTap {
  /** Called before the library sees an answer. */
  onAnswer: ((exchange: Exchange) => void) | undefined;
  /** Called once the library has had everything that it needs to act on a renewal's answer. */
  onRenewal: ((exchange: Exchange, wasCutOff: boolean) => void) | undefined;
  private readonly recent: Exchange[] = [];
  private readonly seen = new WeakSet<Command>();
  private readonly replicaWaits = new Set<Promise<PromiseSettledResult<unknown>[]>>();

  constructor(private readonly now: Clock) {}

  attach(sender: Sender): void {
    const observe = (command: Command, client: Sender): void => this.observe(command, client);
    const send = sender.sendCommand;
    sender.sendCommand = function (command, ...rest) {
      observe(command, this);
      return send.call(this, command, ...rest);
    };
  }

  /** When the last answered request that names this owner was first sent. */
  lastRequestFor(owner: string): number | undefined {
    return this.recent.findLast((exchange) => concerns(exchange, owner))?.sentAt;
  }

  private observe(command: Command, client: Sender): void {
    // A resend, a redirection and a cluster's node all pass the same command again.
    if (this.seen.has(command)) return;
    this.seen.add(command);
    if (command.name === 'wait') {
      const settled = Promise.allSettled([command.promise]);
      this.replicaWaits.add(settled);
      void settled.then(() => this.replicaWaits.delete(settled));
    } else if (command.name.startsWith('eval')) {
      const actions = actionsIn(command.args).filter(({ name }) => SETS_LEASE.test(name));
      if (actions.length === 0) return;
      const exchange = { sentAt: this.now(), actions };
      const { stream } = client;
      command.promise.then(
        () => this.report(exchange, client.stream !== stream),
        () => undefined,
      );
    }
  }

  private async report(exchange: Exchange, wasResent: boolean): Promise<void> {
    if (this.recent.push(exchange) > REMEMBERED) this.recent.shift();
    this.onAnswer?.(exchange);
    const renewals = exchange.actions.filter(({ name }) => name.startsWith('renew'));
    // The library takes no answer from a copy that ioredis resent. It asks again, and that counts.
    if (renewals.length === 0 || wasResent) return;
    await nextTurn();
    const waits = (await Promise.all(this.replicaWaits)).flat();
    await nextTurn();
    const wasCutOff = waits.some(({ status }) => status === 'rejected');
    this.onRenewal?.({ ...exchange, actions: renewals }, wasCutOff);
  }
}
