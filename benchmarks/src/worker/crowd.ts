import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Adapter, Held } from '../adapters/adapter.js';
import { Turn } from './turn.js';

/** How many calls an application would have in flight at once. */
export const CHUNK = 1_000;
// Stepping by a prime visits every number once, and in no order that favours a queue.
const STRIDE = 7_919;

/** Many holds, on the names `<name>:0`, `<name>:1` and so on. */
export class Holds {
  private readonly held: Held[] = [];

  constructor(private readonly adapter: Adapter) {}

  async take(name: string, count: number, usesSignal: boolean): Promise<void> {
    const hold = this.adapter.hold?.bind(this.adapter);
    if (!hold) throw new Error('The adapter has no hold().');
    for (let left = count; left > 0; left -= CHUNK) {
      const first = this.held.length;
      const length = Math.min(CHUNK, left);
      const chunk = Array.from({ length }, (_, index) => hold(`${name}:${first + index}`));
      this.held.push(...(await Promise.all(chunk)));
      if (usesSignal) for (const held of this.held.slice(first)) held.signal?.throwIfAborted();
    }
  }

  async release(): Promise<void> {
    while (this.held.length > 0) {
      await Promise.all(this.held.splice(-CHUNK).map((held) => held.release()));
    }
  }
}

/** Many tasks that hold the read lock of one name together. */
export class Readers {
  private readonly turns: Turn[] = [];

  constructor(private readonly adapter: Adapter) {}

  async add(name: string, count: number): Promise<void> {
    for (let left = count; left > 0; left -= CHUNK) {
      const length = Math.min(CHUNK, left);
      const chunk = Array.from({ length }, () => new Turn(this.adapter, name, true));
      this.turns.push(...chunk);
      await Promise.all(chunk.map((turn) => turn.granted));
    }
  }

  async release(): Promise<void> {
    while (this.turns.length > 0) {
      await Promise.all(this.turns.splice(-CHUNK).map((turn) => turn.release()));
    }
  }
}

/** Many tasks that each want one turn at the same name. */
export class Waiters {
  admitted = 0;
  overlapped = false;
  private inside = 0;
  private turns: Promise<unknown>[] = [];

  constructor(private readonly adapter: Adapter) {}

  /** Given the `permits` of a semaphore, each task wants another number of them. */
  async add(name: string, count: number, permits?: number): Promise<void> {
    for (let added = 1; added <= count; added++) {
      const wanted = permits && ((added * STRIDE) % permits) + 1;
      const section = wanted ? () => this.stay(wanted, permits) : this.alone;
      this.turns.push(this.adapter.run(name, section, false, wanted));
      if (added % CHUNK === 0) await nextTurn();
    }
  }

  async served(): Promise<void> {
    for (const turn of this.turns) await turn;
    this.turns = [];
    this.admitted = 0;
  }

  // Shared, so that it adds nothing to a waiter's heap.
  private readonly alone = (): Promise<void> => this.stay(1, 1);

  private async stay(taken: number, limit: number): Promise<void> {
    this.admitted++;
    this.inside += taken;
    if (this.inside > limit) this.overlapped = true;
    await nextTurn();
    this.inside -= taken;
  }
}
