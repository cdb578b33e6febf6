export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** The value at `fraction` of the way through the sorted values, interpolated. NaN for none. */
export function quantile(values: readonly number[], fraction: number): number {
  const sorted = Float64Array.from(values).sort();
  const position = (sorted.length - 1) * fraction;
  const below = sorted[Math.floor(position)] ?? NaN;
  const above = sorted[Math.ceil(position)] ?? NaN;
  return below === above ? below : below + (above - below) * (position % 1);
}

export function median(values: readonly number[]): number {
  return quantile(values, 0.5);
}

/** A median with its quartiles. */
export interface Summary {
  readonly median: number;
  readonly low: number;
  readonly high: number;
}

export function summarize(values: readonly number[]): Summary {
  return { median: median(values), low: quantile(values, 0.25), high: quantile(values, 0.75) };
}

/** Divides round by round, so that a slow spell of the machine falls on both sides of a ratio. */
export function pairedRatio(tops: readonly number[], bottoms: readonly number[]): Summary {
  const ratios = tops.map((top, round) => top / (bottoms[round] ?? NaN));
  return summarize(ratios.filter((ratio) => !Number.isNaN(ratio)));
}

/** Jain's index: 1 when all shares are equal, 1/n when one of n has everything. */
export function jainFairness(shares: readonly number[]): number {
  const squares = sum(shares.map((share) => share ** 2));
  return squares === 0 ? 0 : sum(shares) ** 2 / (shares.length * squares);
}
