import type { Process } from './process.js';
import type { World } from './world.js';

/** Blocks a main thread, while its workers run on. `atEnd` is the last of the code that blocks it. */
export function stall(world: World, process: Process, duration: number, atEnd?: () => void): void {
  if (process.state !== 'running') return;
  process.state = 'paused';
  world.trace.add('FAULT', `${process.name} stalls, for ${duration} ms`);
  world.events.emit('stalled', process, duration);
  world.primaryFaults.record(duration);
  world.allFaults.record(duration, () => {
    if (process.state === 'paused') atEnd?.();
    process.resume();
  });
}
