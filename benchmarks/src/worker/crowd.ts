import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Adapter, Held } from '../adapters/adapter.js';

/** How many calls an application would have in flight at once. */
export const CHUNK = 1_000;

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

/** Many tasks that each want one turn at the same name. */
export class Waiters {
  admitted = 0;
  overlapped = false;
  private inside = 0;
  private turns: Promise<unknown>[] = [];

  constructor(private readonly adapter: Adapter) {}

  async add(name: string, count: number): Promise<void> {
    for (let added = 1; added <= count; added++) {
      this.turns.push(this.adapter.run(name, this.section));
      if (added % CHUNK === 0) await nextTurn();
    }
  }

  async served(): Promise<void> {
    for (const turn of this.turns) await turn;
    this.turns = [];
    this.admitted = 0;
  }

  private readonly section = async (): Promise<void> => {
    this.admitted++;
    if (++this.inside > 1) this.overlapped = true;
    await nextTurn();
    this.inside--;
  };
}
