/** The machine's monotonic clock in milliseconds. Every process reads the same one. */
export function machineTime(): number {
  return Number(process.hrtime.bigint() / 1_000n) / 1_000;
}

/** Gives the milliseconds since a run began, to the microsecond. */
export type Clock = () => number;

export function clockSince(origin: number): Clock {
  return () => Math.round((machineTime() - origin) * 1_000) / 1_000;
}
