import type { Loop } from '../world/loop.js';

/** One direction of a connection: in order, and together if one packet catches up with another. */
export class Pipe {
  /** What is sent from now on arrives no sooner than this. */
  heldUntil = 0;
  private last: { at: number; arrivals: (() => void)[] } | undefined;

  constructor(
    private readonly loop: Loop,
    private readonly delay: () => number,
    private readonly receive: (read: () => void) => void = (read) => read(),
  ) {}

  holdFor(duration: number): void {
    this.heldUntil = Math.max(this.heldUntil, this.loop.now + duration);
  }

  send(arrive: () => void): void {
    const at = Math.max(this.loop.now, this.heldUntil) + this.delay();
    if (this.last !== undefined && at <= this.last.at) return void this.last.arrivals.push(arrive);
    const packet = (this.last = { at, arrivals: [arrive] });
    this.loop.at(at, () => {
      if (this.last === packet) this.last = undefined;
      this.receive(() => packet.arrivals.forEach((arrival) => arrival()));
    });
  }
}
