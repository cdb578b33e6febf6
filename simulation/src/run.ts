import { CHECKS } from './checks/index.js';
import { direct } from './director.js';
import { type Focus, makePlan, type Plan } from './plan.js';
import { Random } from './random.js';
import type { Lua } from './redis/lua.js';
import type { Trace } from './world/trace.js';
import { World } from './world/world.js';

const MOST_STEPS = 2_000_000;

export interface Violation {
  readonly check: string;
  readonly message: string;
}

export interface Result {
  readonly plan: Plan;
  readonly steps: number;
  readonly grants: number;
  /** The steps of hand-overs at which a loop was blocked. */
  readonly blockedAt: readonly string[];
  /** In virtual milliseconds. */
  readonly duration: number;
  readonly trace: Trace;
  /** The first, which ends the run. */
  readonly violation: Violation | undefined;
}

/** Runs one seed. Runs must not overlap, since each takes any uncaught error for its own. */
export async function runSeed(seed: number, focus: Focus, lua: Lua): Promise<Result> {
  const random = new Random(String(seed));
  const plan = makePlan(random.fork('plan'), focus);
  const world = new World(plan, random, lua);
  const { loop, trace, events } = world;
  let violation: Violation | undefined;
  let isOver = false;
  let grants = 0;
  const blockedAt: string[] = [];

  const failing = (check: string) => (message: string) => {
    if (violation === undefined) trace.add('FAILED', `${check}: ${message}`);
    violation ??= { check, message };
  };
  const onUncaught = (error: unknown): void =>
    failing('uncaught')(error instanceof Error ? String(error.stack) : String(error));
  for (const [name, check] of Object.entries(CHECKS)) check(world, failing(name));
  events.on('granted', () => grants++);
  events.on('blockedAt', (step) => blockedAt.push(step));

  process.on('uncaughtException', onUncaught).on('unhandledRejection', onUncaught);
  void direct(world, plan, failing('progress')).then(() => (isOver = true));
  await loop.run({
    afterStep() {
      events.emit('step');
      if (loop.steps > MOST_STEPS) failing('progress')(`The run has taken ${MOST_STEPS} steps`);
      return !isOver && violation === undefined;
    },
    onTimePassed: () => events.emit('timePassed'),
  });
  process.off('uncaughtException', onUncaught).off('unhandledRejection', onUncaught);
  return { plan, steps: loop.steps, grants, blockedAt, duration: loop.now, trace, violation };
}
