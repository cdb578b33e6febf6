import type { Clock, Timer } from '@leasehold/watchdog';
import { isTransient, type LeaseholdError } from '../api/errors.js';
import type { HeldLocks, HeldObserver } from '../engine/hold/held-locks.js';
import { Keys } from '../protocol/keys.js';
import { type Argument, Operation } from '../protocol/operation.js';
import type { Transport } from '../transport/transport.js';
import { type Identity, inspectionScript } from './script.js';

// Nobody asks about a shorter hold.
const DELAY = 1_000;
const REFRESH_INTERVAL = 20_000;
// Outlasts a crashed holder's default lease.
const TTL = 60_000;

/** A request about a client's announcement. Its key has no prefix, so that any client finds it. */
export function onAnnouncement(
  action: 'announce' | 'announcement' | 'retract',
  clientId: string,
  ...args: Argument[]
): Operation {
  const key = new Keys('', clientId, { checksSlots: true }).own('client').toString();
  return new Operation(inspectionScript, action, clientId, [key], args);
}

/**
 * Says where a client runs when its connection cannot, because that is the user's and is never
 * renamed, or does not lead to one server. It writes one key in the background, while something is held.
 */
export class Announcer implements HeldObserver {
  private isIdle = true;
  private hasAnnounced = false;
  private awaitsRefresh = false;
  private timer: Timer | undefined;
  private readonly clock: Clock;

  constructor(
    private readonly transport: Transport,
    private readonly held: HeldLocks,
    private readonly client: Identity,
  ) {
    this.clock = transport.connection.timers.clock;
    held.observers.push(this);
  }

  onHoldBegan(): void {
    if (this.isIdle && !this.transport.connection.isNamed) this.announceIn(DELAY);
  }

  /** An idle client keeps no long timer. The short one is left, to cost a busy client nothing. */
  onNothingHeld(): void {
    if (!this.awaitsRefresh) return;
    this.clock.clearTimeout(this.timer);
    this.awaitsRefresh = false;
    this.isIdle = true;
  }

  close(): void {
    const { transport, client } = this;
    this.isIdle = this.awaitsRefresh = false;
    this.clock.clearTimeout(this.timer);
    this.timer = undefined;
    if (this.hasAnnounced && transport.connection.isReady)
      transport.cleanUp(onAnnouncement('retract', client.id), 0);
  }

  private announceIn(delay: number): void {
    this.isIdle = false;
    this.awaitsRefresh = delay === REFRESH_INTERVAL;
    this.clock.clearTimeout(this.timer);
    this.timer = this.clock.setTimeout(() => this.announce(), delay);
    this.timer.unref();
  }

  private announce(): void {
    const { id, connectionName } = this.client;
    this.isIdle = this.held.count === 0;
    if (this.isIdle) return;
    this.hasAnnounced = true;
    this.announceIn(REFRESH_INTERVAL);
    // A refusal is not reported: locks work without this.
    this.transport
      .call(onAnnouncement('announce', id, connectionName, TTL))
      .catch((error: LeaseholdError) => {
        if (isTransient(error) && this.timer !== undefined) this.announceIn(DELAY);
      });
  }
}
