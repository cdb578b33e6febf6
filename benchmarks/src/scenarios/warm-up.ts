// V8 optimises a function after so many calls, not so much time. With fewer cycles the rounds
// would measure the compiler, and more so on a slower machine.
const ENOUGH_CYCLES = 5_000;
const STINT = 600;
// Code that runs once for a batch needs time even when the cycles come quickly.
const FEWEST_STINTS = 2;
const MOST_STINTS = 5;
// Rounds shorter than this only show that the suite works.
const SHORTEST_REAL_ROUND = 50;

/**
 * Repeats `run` until the code is compiled, or a library too slow for that has had its time.
 * `run` takes a time in ms, and gives the cycles that each process made.
 */
export async function warmUp(
  roundDuration: number,
  run: (time: number) => Promise<number>,
): Promise<void> {
  if (roundDuration < SHORTEST_REAL_ROUND) return void (await run(roundDuration));
  let cycles = 0;
  for (let stints = 1; stints <= MOST_STINTS; stints++) {
    cycles += await run(STINT);
    if (stints >= FEWEST_STINTS && cycles >= ENOUGH_CYCLES) return;
  }
}
