import { createHash } from 'node:crypto';
import type { Loop } from './loop.js';

const UUID = /\b([0-9a-f]{4})[0-9a-f]{4}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}/g;

/** What happened in a run. Lines are worded only when they are read, which most never are. */
export class Trace {
  private readonly entries: { at: number; who: string; what: string | (() => string) }[] = [];

  constructor(private readonly loop: Loop) {}

  add(who: string, what: string | (() => string)): void {
    this.entries.push({ at: this.loop.now, who, what });
  }

  /** With each UUID cut to its first four digits. */
  lines(): string[] {
    return this.entries.map(({ at, who, what }) => {
      const text = typeof what === 'string' ? what : what();
      return `${at.toFixed(3).padStart(10)}  ${who.padEnd(8)} ${text.replace(UUID, '$1')}`;
    });
  }

  hash(): string {
    return createHash('sha256').update(this.lines().join('\n')).digest('hex').slice(0, 16);
  }
}
