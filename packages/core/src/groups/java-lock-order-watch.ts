import type { HashLock } from '../lock/hash-lock.js';
import { Operation, yesOrNo } from '../redis/protocol/operation.js';
import { Script } from '../redis/protocol/script.js';
import { Timed, type Timers } from '../util/timers.js';
import watchLua from './java-lock-order-watch.lua.js';

const script = new Script(watchLua);
const FIRST_LOOK = 5;

/**
 * Watches a multi-lock's wait for a member while it holds others. Java takes members in the order
 * given, so it may hold this one and be waiting for those. The pause between looks doubles.
 */
export class JavaLockOrderWatch extends Timed {
  private pause: number;
  private isStopped = false;

  constructor(
    private readonly timers: Timers,
    private readonly awaited: HashLock,
    private readonly onLook: (isHeldByJava: boolean) => void,
  ) {
    super();
    this.pause = FIRST_LOOK + 2 * awaited.transport.roundTrip;
    timers.set(this, timers.now() + this.pause);
  }

  onAlarm(): void {
    const { name, keys, transport } = this.awaited;
    const look = new Operation(script, 'isHeldByJava', name, [keys.main], []).giving(yesOrNo);
    // A failure is the member's to report.
    transport.send(look, (result) => {
      if (this.isStopped) return;
      this.timers.set(this, this.timers.now() + (this.pause *= 2));
      this.onLook(result === true);
    });
  }

  stop(): void {
    this.isStopped = true;
    this.timers.cancel(this);
  }
}
