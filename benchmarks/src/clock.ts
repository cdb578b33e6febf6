/** Milliseconds on the machine's monotonic clock, which every process reads alike. */
export function now(): number {
  const time = process.hrtime();
  return time[0] * 1e3 + time[1] / 1e6;
}
