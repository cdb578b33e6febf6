import { createHash } from 'node:crypto';
import { type RandomGenerator, xoroshiro128plus } from 'pure-rand';

/** Seeded choices. Each purpose has its own sequence, so that a change to one leaves the rest. */
export class Random {
  private readonly generator: RandomGenerator;

  constructor(private readonly purpose: string) {
    this.generator = xoroshiro128plus(createHash('sha256').update(purpose).digest().readInt32BE());
    // Without a jump, similar seeds would start with similar numbers.
    this.generator.unsafeJump?.();
  }

  fork(purpose: string): Random {
    return new Random(`${this.purpose}/${purpose}`);
  }

  fraction(): number {
    return (this.generator.unsafeNext() >>> 0) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  /** A whole number, both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  /** A time, with each order of magnitude as likely as the next. */
  duration(least: number, most: number): number {
    return least * (most / least) ** this.fraction();
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)] as T;
  }

  /** Up to `count` different choices. */
  sample<T>(choices: readonly T[], count: number): T[] {
    const left = [...choices];
    return Array.from({ length: count }).flatMap(() =>
      left.splice(this.between(0, left.length - 1), 1),
    );
  }

  uuid(): string {
    const word = (): string => this.between(0, 0xffff).toString(16).padStart(4, '0');
    return 'xx-x-x-x-xxx'.replaceAll('x', word);
  }
}
