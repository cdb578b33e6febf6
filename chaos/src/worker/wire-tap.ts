import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Action, actionsIn, grantIn, isYes, LEASING } from '../actions.js';
import type { Clock } from '../clock.js';
import type { HoldRecord, Way } from '../history.js';
import { GrantEvidence } from './grant-evidence.js';

/** Some actions of a script call that Redis answered. */
export interface Exchange {
  readonly sentAt: number;
  readonly actions: readonly Action[];
}

type Origin = Pick<HoldRecord, 'way' | 'term' | 'toldAt' | 'requestedAt' | 'confirmedAt'>;

// A look at a lock names its owner too, but gives no reason to trust it for longer.
const SETS_LEASE = new RegExp(`^(${LEASING})`);
const RENEWS = /^(renew|swap)/;
/** A renewal for no time only asks whether the hold stands. No other argument of one can be 0. */
const isLook = ({ name, args }: Action): boolean => name.startsWith('renew') && args.includes('0');

/**
 * Is shown what a Redis client sends and hears, and changes neither. The checker thereby knows when
 * a hold began and was renewed without taking the library's word for it.
 */
export class WireTap {
  readonly evidence = new GrantEvidence();
  /** Called with the actions that set a lease, before the library sees their answer. */
  onAnswer: ((exchange: Exchange) => void) | undefined;
  /** Called once the library has had everything that it needs to act on a renewal's answer. */
  onRenewal: ((exchange: Exchange, wasCutOff: boolean) => void) | undefined;
  /** Called with each yes and each direct grant, before the library sees it. */
  onHeard: ((way: Way) => void) | undefined;
  /** Takes in what the worker thread has seen so far, even while the event loop is blocked. */
  catchUp = (): void => undefined;
  private readonly replicaWaits = new Set<Promise<PromiseSettledResult<unknown>[]>>();

  constructor(readonly now: Clock) {}

  /** What the history says of how a hold that has just begun came about. */
  originOf(name: string, owner: string): Origin {
    this.catchUp();
    const { sentAt, renewedAt = sentAt, ...origin } = this.evidence.of(name, owner, this.now());
    return { ...origin, requestedAt: sentAt, confirmedAt: renewedAt };
  }

  onCommand(
    name: string,
    args: readonly unknown[],
    reply: Promise<unknown>,
    isIgnored = (): boolean => false,
  ): void {
    if (name === 'wait') {
      const settled = Promise.allSettled([reply]);
      this.replicaWaits.add(settled);
      void settled.then(() => this.replicaWaits.delete(settled));
    } else if (name.startsWith('eval')) {
      const exchange = { sentAt: this.now(), actions: actionsIn(args) };
      for (const action of exchange.actions) this.evidence.onSent(action, exchange.sentAt);
      reply.then(
        (answers) =>
          this.report(exchange, Array.isArray(answers) ? answers : [answers], isIgnored()),
        () => undefined,
      );
    }
  }

  onMessage(channel: string, message: string): void {
    const grant = grantIn(channel, message);
    if (grant !== undefined && this.evidence.onGrant(grant)) this.onHeard?.('granted');
  }

  private async report(exchange: Exchange, answers: unknown[], isIgnored: boolean): Promise<void> {
    const { sentAt } = exchange;
    const confirmed: Action[] = [];
    const ways: Way[] = [];
    for (const [index, action] of exchange.actions.entries()) {
      if (!SETS_LEASE.test(action.name) || isLook(action)) continue;
      const way = this.evidence.onAnswered(action, sentAt, isYes(action, answers[index]));
      if (way === undefined) continue;
      confirmed.push(action);
      ways.push(way);
    }
    if (confirmed.length > 0) this.onAnswer?.({ sentAt, actions: confirmed });
    for (const way of ways) this.onHeard?.(way);
    const renewals = exchange.actions.filter((each) => RENEWS.test(each.name) && !isLook(each));
    // The library takes no answer from a copy that ioredis resent, or from a connection that it has
    // given up. It asks again, and that counts.
    if (renewals.length === 0 || isIgnored) return;
    await nextTurn();
    const waits = (await Promise.all(this.replicaWaits)).flat();
    await nextTurn();
    const wasCutOff = waits.some(({ status }) => status === 'rejected');
    this.onRenewal?.({ sentAt, actions: renewals }, wasCutOff);
  }
}
