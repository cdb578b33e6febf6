import { setImmediate as nextTurn } from 'node:timers/promises';
import { Cluster, type Command, Redis } from 'ioredis';
import type { Clock } from '../clock.js';

/** A script call that Redis answered. */
export interface Exchange {
  readonly sentAt: number;
  readonly args: readonly unknown[];
}

export function concerns({ args }: Exchange, owner: string): boolean {
  return args.includes(owner) || args.includes(`${owner}:write`);
}

// In a batch, each run of actions opens with the action's name and some counts.
const RENEWAL = /^renew[a-z]* \d/i;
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
  onRenewal: ((exchange: Exchange) => void) | undefined;
  private readonly recent: Exchange[] = [];
  private readonly seen = new WeakSet<Command>();
  private readonly replicaWaits = new Set<Promise<unknown>>();

  constructor(private readonly now: Clock) {
    const observe = (command: Command): void => this.observe(command);
    for (const { prototype } of [Redis, Cluster]) {
      const sender = prototype as { sendCommand: (command: Command, ...rest: never[]) => unknown };
      const send = sender.sendCommand;
      sender.sendCommand = function (command, ...rest) {
        observe(command);
        return send.call(this, command, ...rest);
      };
    }
  }

  /** When the last answered request that names this owner was first sent. */
  lastRequestFor(owner: string): number | undefined {
    return this.recent.findLast((exchange) => concerns(exchange, owner))?.sentAt;
  }

  private observe(command: Command): void {
    // A resend, a redirection and a cluster's node all pass the same command again.
    if (this.seen.has(command)) return;
    this.seen.add(command);
    if (command.name === 'wait') {
      const settled = Promise.allSettled([command.promise]);
      this.replicaWaits.add(settled);
      void settled.then(() => this.replicaWaits.delete(settled));
    } else if (command.name.startsWith('eval')) {
      const exchange = { sentAt: this.now(), args: command.args };
      command.promise.then(
        () => this.report(exchange),
        () => undefined,
      );
    }
  }

  private async report(exchange: Exchange): Promise<void> {
    if (this.recent.push(exchange) > REMEMBERED) this.recent.shift();
    this.onAnswer?.(exchange);
    if (!exchange.args.some((argument) => RENEWAL.test(String(argument)))) return;
    await nextTurn();
    await Promise.all(this.replicaWaits);
    await nextTurn();
    this.onRenewal?.(exchange);
  }
}
