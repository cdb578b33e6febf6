import type { Timers } from '../../util/timers.js';
import { slotOf } from '../protocol/slots.js';

/** What `Reconnects` reads of its connection. */
interface WatchedConnection {
  readonly driver: { readonly socket: unknown };
  readonly cluster: unknown;
  readonly endpoint: { readonly kind: string };
  readonly timers: Timers;
}

/**
 * Notices that requests may now reach a server that lacks this client's holds, and keeps count of
 * the holds that have not been checked since.
 */
export class Reconnects {
  /** Goes up with each reconnect and each change of primary. */
  count = 0;
  /** Called with the cluster node that reconnected. An empty string means any server. */
  onReconnect: ((node: string) => void) | undefined;
  /** Called before `onReconnect`, if it is the shared socket that has changed. */
  onNewSocket: (() => void) | undefined;
  /** Called when `holdsBack` may have turned false. */
  onChecked: (() => void) | undefined;
  /** Called after each answer that may be a grant, since there may now be a hold to watch. */
  onGrant: (() => void) | undefined;
  private socket: unknown;
  private latestAt = -Infinity;
  private readonly uncheckedBySlot = new Map<number, number>();

  constructor(private readonly connection: WatchedConnection) {}

  /** Detects a new socket. Drivers do not report one, so call this before relying on `count`. */
  look(): void {
    const { driver, cluster } = this.connection;
    if (cluster !== undefined || driver.socket === this.socket) return;
    this.socket = driver.socket;
    this.onNewSocket?.();
    this.report('');
  }

  report(node: string): void {
    this.count++;
    this.latestAt = this.connection.timers.clock.leaseNow();
    this.onReconnect?.(node);
  }

  /** Holds back the grants that could be for this key, until the returned function is called. */
  beginCheck(key: string): () => void {
    const { uncheckedBySlot } = this;
    const slot = slotOf(key);
    uncheckedBySlot.set(slot, (uncheckedBySlot.get(slot) ?? 0) + 1);
    return () => {
      const left = (uncheckedBySlot.get(slot) as number) - 1;
      if (left > 0) return void uncheckedBySlot.set(slot, left);
      uncheckedBySlot.delete(slot);
      if (!this.isOneServer || uncheckedBySlot.size === 0) this.onChecked?.();
    };
  }

  /**
   * Whether a grant of this key must wait for a check. With several servers only the key's slot
   * counts, so that one that is down delays no other.
   */
  holdsBack(key: string): boolean {
    this.look();
    const { uncheckedBySlot } = this;
    return uncheckedBySlot.size > 0 && (this.isOneServer || uncheckedBySlot.has(slotOf(key)));
  }

  /**
   * Whether no reconnect has come since `time` on the lease clock, and every hold has been checked.
   * A hold that begins without a request does not pass the `GrantGate`, so it must ask this.
   */
  isSettledSince(time: number): boolean {
    this.look();
    return this.latestAt <= time && this.uncheckedBySlot.size === 0;
  }

  /** An address is unknown just after each reconnect, until it has been probed again. */
  private get isOneServer(): boolean {
    const { kind } = this.connection.endpoint;
    return kind === 'server' || kind === 'unknown';
  }
}
