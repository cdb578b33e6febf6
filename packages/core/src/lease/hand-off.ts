import { LeaseholdError } from '../api/errors.js';
import { invalid } from '../api/options/checks.js';
import { quote } from '../util/quote.js';
import type { HeldLease } from './held-lease.js';
import { type HandOff, meansGone } from './leased.js';
import type { LeaseKeeper } from './lease-keeper.js';

export function cannotHandOff(name: string, why: string): LeaseholdError {
  return invalid(`The hold on ${quote(name)} cannot be handed off: ${why}. It still stands.`, name);
}

/** Throws, with nothing changed, if the lease cannot be handed off. */
export function planHandOff(lease: HeldLease, levels: number, now: number, life: number): HandOff {
  const { primitive } = lease;
  const refuse = (why: string): never => {
    throw cannotHandOff(primitive.name, why);
  };
  if (levels > 1) refuse('it is re-entered, and the other levels rely on it');
  if (lease.keepUntil > now) refuse('its minHold is not over. Give that to the claim instead');
  if (primitive.kind === 'flight') refuse('only its own function can give the result');
  if (primitive.kind === 'token') refuse('take it with lock(), and pass on the token instead');
  return (
    primitive.handOff?.(lease.holderAt(now), life) ?? refuse("pass on the permit's id instead")
  );
}

/** The lease must have no level left. In doubt the lock is freed, since nobody has the ticket. */
export function handOff(
  keeper: LeaseKeeper,
  lease: HeldLease,
  { ticket, transfer, revoke }: HandOff,
  life: number,
): Promise<string> {
  const { transport } = keeper;
  keeper.watchdog.forget(lease);
  return new Promise((resolve, reject) => {
    keeper.send(lease, transfer, (result) => {
      const error = result instanceof LeaseholdError ? result : undefined;
      if (error ? meansGone(error) : !result) {
        keeper.announceLoss(lease, { reason: 'gone' });
        return reject(lease.lossError);
      }
      if (error) {
        transport.cleanUp(revoke, Math.max(life, transport.patience));
        // What refused the transfer may refuse that too.
        keeper.releaseInBackground(lease);
      }
      keeper.announceRelease(lease, error);
      if (error) reject(error);
      else resolve(ticket);
    });
    keeper.held.remove(lease);
  });
}
