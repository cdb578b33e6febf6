import type { WorkerProcess } from '../worker-process.js';

// V8 optimises a function after so many calls, not so much time. With fewer cycles the rounds
// would measure the compiler, and more so on a slower machine.
const ENOUGH_CYCLES = 5_000;
// A JVM compiles in stages, and takes many times as many calls to reach the last.
const JVM_FACTOR = 20;
const STINT = 300;
// Code that runs once for a batch needs time even when the cycles come quickly.
const FEWEST_STINTS = 2;
const MOST_STINTS = 10;
// Rounds shorter than this only show that the suite works.
const SHORTEST_REAL_ROUND = 50;

const warm = new WeakSet<WorkerProcess>();

export interface Loads {
  /** Many cycles in one process, for a time in ms. Gives how many it made. */
  quick(worker: WorkerProcess, time: number): Promise<number>;
  /** The scenario's own load, in all of its processes. */
  own(time: number): Promise<unknown>;
}

/** Goes on until the code is compiled, or a library too slow for that has had its time. */
async function compile(worker: WorkerProcess, loads: Loads, factor: number): Promise<void> {
  let cycles = 0;
  for (let stints = 1; stints <= factor * MOST_STINTS; stints++) {
    cycles += await loads.quick(worker, STINT);
    if (stints >= FEWEST_STINTS && cycles >= factor * ENOUGH_CYCLES) break;
  }
  warm.add(worker);
}

/** Gets new processes compiled, and then all of them used to the scenario's load. */
export async function warmUp(
  workers: WorkerProcess[],
  roundDuration: number,
  loads: Loads,
  isJava = false,
): Promise<void> {
  if (roundDuration < SHORTEST_REAL_ROUND) return void (await loads.own(roundDuration));
  const cold = workers.filter((worker) => !warm.has(worker));
  await Promise.all(cold.map((worker) => compile(worker, loads, isJava ? JVM_FACTOR : 1)));
  await loads.own(STINT);
}
