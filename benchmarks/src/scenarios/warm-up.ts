import type { WorkerProcess } from '../worker-process.js';

// V8 optimises a function after so many calls, not so much time. With fewer cycles the rounds
// would measure the compiler, and more so on a slower machine.
const ENOUGH_CYCLES = 5_000;
const STINT = 300;
// Code that runs once for a batch needs time even when the cycles come quickly.
const FEWEST_STINTS = 2;
const MOST_STINTS = 10;
// Rounds shorter than this only show that the suite works.
const SHORTEST_REAL_ROUND = 50;

const warm = new WeakSet<WorkerProcess>();

interface Loads {
  /** Many cycles in one process, for a time in ms. Gives how many it made. */
  quick(worker: WorkerProcess, time: number): Promise<number>;
  /** The scenario's own load, in all of its processes. */
  own(time: number): Promise<unknown>;
}

/** Goes on until the code is compiled, or a library too slow for that has had its time. */
async function compile(worker: WorkerProcess, loads: Loads): Promise<void> {
  let cycles = 0;
  for (let stints = 1; stints <= MOST_STINTS; stints++) {
    cycles += await loads.quick(worker, STINT);
    if (stints >= FEWEST_STINTS && cycles >= ENOUGH_CYCLES) break;
  }
  warm.add(worker);
}

/** Gets new processes compiled, and then all of them used to the scenario's load. */
export async function warmUp(
  workers: WorkerProcess[],
  roundDuration: number,
  loads: Loads,
): Promise<void> {
  if (roundDuration < SHORTEST_REAL_ROUND) return void (await loads.own(roundDuration));
  const cold = workers.filter((worker) => !warm.has(worker));
  await Promise.all(cold.map((worker) => compile(worker, loads)));
  await loads.own(STINT);
}
