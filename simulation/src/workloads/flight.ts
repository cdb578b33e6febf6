import type { Hold } from '@leasehold/core';
import { type Call, codeOf } from '../ledger/call.js';
import type { FlightRun } from '../ledger/flight.js';
import type { Held } from '../ledger/held.js';
import type { Resource } from '../ledger/resource.js';
import { recordHold, useHold } from './holding.js';
import { describe } from './lock-turn.js';
import { MUTEX } from './locks.js';
import type { Task } from './task.js';
import type { Workload } from './workload.js';

/** What one call asks for, and what its function does if it gets to run. */
interface Intent {
  readonly keep: number;
  /** How long it takes, beyond a usual critical section. */
  readonly work: number;
  readonly outcome: string | Error;
}

/**
 * Records the time from the end of a function until its `run` settles as a release. Returns whether
 * that went through: if not, `run` still gives the function's outcome, and the client only warns.
 */
async function recordLanding(task: Task, held: Held, running: Promise<unknown>): Promise<boolean> {
  const [resource] = held.call.resources as [Resource];
  const client = task.clientOf(resource);
  let warning: Error | undefined;
  let hasLanded = false;
  const onWarning = (error: Error): void => {
    if ('lockName' in error && error.lockName === resource.name) warning = error;
  };
  client.on('error', onWarning);
  await task.world.ledger.release(held, async () => {
    await running.finally(() => client.off('error', onWarning));
    if (warning !== undefined) throw warning;
    hasLanded = true;
  });
  return hasLanded;
}

export async function callFlight(task: Task, resource: Resource, intent: Intent): Promise<void> {
  const { ledger, events, loop } = task.world;
  const { keep, work, outcome } = intent;
  const options = { ...task.patience(), ...task.limits(true), keep };
  const call: Call = ledger.begin({
    ...options,
    thread: task,
    label: `run(${resource.name}, ${describe(options)})`,
    resources: [resource],
    weight: 1,
    lacksWorker: () => task.lacksWorker(options.maxStall),
  });

  let landing: Promise<void> | undefined;
  async function fn(hold: Hold): Promise<string> {
    const held = recordHold(task, call, hold, true);
    await task.process.sleep(work);
    await useHold(task, hold, held);
    const wasValid = held.look().validUntil > loop.now;
    if (outcome instanceof Error) {
      landing = endWithError(held, outcome);
      throw outcome;
    }
    landing = endWithResult({ held, keep, result: outcome, returnedAt: loop.now, wasValid });
    return outcome;
  }

  async function endWithResult(run: FlightRun): Promise<void> {
    events.emit('flightReturned', run);
    if (await recordLanding(task, run.held, running)) events.emit('flightLanded', run);
  }

  // `run` hides what became of this release, so only the check of ghosts can judge it.
  async function endWithError(held: Held, thrown: Error): Promise<void> {
    held.isReleasing = true;
    await task.perform('throw', call.resources, async () => {
      const received = await running.catch((error: unknown) => error);
      if (received !== thrown) throw new Error(`run gave ${String(received)}, not what fn threw`);
    });
    ledger.holds.delete(held);
  }

  const running = task.clientOf(resource).getSingleFlight(resource.name).run(fn, options);
  try {
    events.emit('resultReceived', call, await running);
    ledger.end(call, 'done');
  } catch (error) {
    ledger.end(call, codeOf(error) === 'LOCK_TIMEOUT' ? 'busy' : { error });
  }
  await landing;
}

/** Callers of one single flight. Some of their functions throw, and some results are kept. */
export const flight: Workload = {
  prepare({ ledger }, name, random) {
    const resource = ledger.declare(name, MUTEX);
    const shareThatKeep = random.pick([0, 0.3, 1]);
    const shareThatThrow = random.pick([0, 0.2, 0.6]);
    let calls = 0;
    return async (task) => {
      if (task.tends('forceUnlock', 0.05)) {
        const lock = task.clientOf(resource).getLock(name);
        await task.perform(`forceUnlock(${name})`, [resource], () => lock.forceUnlock());
        return;
      }
      const dice = task.random;
      const keep = dice.chance(shareThatKeep) ? Math.ceil(dice.duration(5, 3_000)) : 0;
      // Often long enough for others to be waiting by its end.
      const work = dice.duration(1, 300);
      const result = `result ${++calls}`;
      const outcome = dice.chance(shareThatThrow) ? new Error(`no ${result}`) : result;
      await callFlight(task, resource, { keep, work, outcome });
    };
  },
};
