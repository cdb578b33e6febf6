import { createHash } from 'node:crypto';
import { type RandomGenerator, unsafeUniformIntDistribution, xoroshiro128plus } from 'pure-rand';

/** Seeded choices. Each purpose has its own sequence, so that timing cannot mix them. */
export class Random {
  private readonly generator: RandomGenerator;

  constructor(seed: number, purpose: string) {
    const digest = createHash('sha256').update(`${seed} ${purpose}`).digest();
    this.generator = xoroshiro128plus(digest.readInt32BE());
  }

  between(least: number, most: number): number {
    return unsafeUniformIntDistribution(Math.round(least), Math.round(most), this.generator);
  }

  chance(percent: number): boolean {
    return this.between(1, 100) <= percent;
  }

  /** Deals every card once, in random order, then starts again. */
  *deal<T>(cards: readonly T[]): Generator<T, never> {
    for (;;) {
      const deck = [...cards];
      while (deck.length > 0) yield* deck.splice(this.between(0, deck.length - 1), 1);
    }
  }
}
