import type { Clock } from './clock.js';
import type { Write } from './history.js';
import type { Access } from './messages.js';

/** The data that the locks protect: counters, kept outside the Redis under test. */
export class FencedStore {
  private readonly counters = new Map<
    string,
    { value: number; highestToken: number; hold?: string }
  >();

  constructor(
    private readonly writes: Write[],
    private readonly now: Clock,
  ) {}

  /** Gives the counter's value, or `null` if a higher token has been here, or another's equal one. */
  access({ hold, name, token, value }: Access): number | null {
    const counter = this.counters.get(name) ?? { value: 0, highestToken: 0 };
    this.counters.set(name, counter);
    const isOwn = token === counter.highestToken && hold === counter.hold;
    const accepted = token === undefined || token > counter.highestToken || isOwn;
    if (value !== undefined)
      this.writes.push({ at: this.now(), hold, name, token, value, accepted });
    if (!accepted) return null;
    // A read raises the fence too, or an old holder could write between a new one's read and write.
    counter.highestToken = token ?? counter.highestToken;
    counter.hold = hold;
    counter.value = value ?? counter.value;
    return counter.value;
  }
}
