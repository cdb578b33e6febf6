import type { Focus } from './plan.js';
import { Lua } from './redis/lua.js';
import { type Result, runSeed } from './run.js';

const TRACE_TAIL = 40;

export interface Batch extends Focus {
  readonly from: number;
  readonly seeds: number;
  readonly plant?: string;
  readonly trace?: boolean;
  readonly hash?: boolean;
  readonly keepGoing?: boolean;
}

function replayCommand(seed: number, { plant, workload, fault }: Batch): string {
  const flags = Object.entries({ seed, plant, workload, fault }).flatMap(([flag, value]) =>
    value === undefined ? [] : `--${flag} ${String(value)}`,
  );
  return `npm run simulate -- ${flags.join(' ')} --trace`;
}

function report(seed: number, { plan, trace, violation }: Result, batch: Batch): void {
  if (batch.trace || (violation && !batch.keepGoing)) {
    console.log(`Seed ${seed}: ${JSON.stringify(plan)}`);
    console.log(
      trace
        .lines()
        .slice(batch.trace ? 0 : -TRACE_TAIL)
        .join('\n'),
    );
  }
  if (batch.hash) console.log(`Seed ${seed} has trace ${trace.hash()}`);
  if (violation === undefined) return;
  console.log(`Seed ${seed} fails the check "${violation.check}": ${violation.message}`);
  if (!batch.keepGoing) console.log(`To replay it: ${replayCommand(seed, batch)}`);
}

/** Runs seeds one after another and prints what became of them. Returns whether all passed. */
export async function runBatch(batch: Batch): Promise<boolean> {
  const lua = await Lua.load();
  const total = { seeds: 0, failed: 0, steps: 0, grants: 0, minutes: 0 };
  const blocks = new Map<string, number>();
  while (total.seeds < batch.seeds && (total.failed === 0 || batch.keepGoing)) {
    const seed = batch.from + total.seeds++;
    const result = await runSeed(seed, batch, lua);
    report(seed, result, batch);
    total.failed += Number(result.violation !== undefined);
    total.steps += result.steps;
    total.grants += result.grants;
    total.minutes += result.duration / 60_000;
    for (const step of result.blockedAt) blocks.set(step, (blocks.get(step) ?? 0) + 1);
  }
  const { seeds, failed, steps, grants, minutes } = total;
  console.log(
    `Seeds: ${seeds} from ${batch.from}. Failed: ${failed}. Steps: ${steps}. Grants: ${grants}. ` +
      `Virtual minutes: ${minutes.toFixed(1)}.`,
  );
  const counts = [...blocks].sort().map((pair) => pair.join(' '));
  if (counts.length > 0) console.log(`Loops blocked at: ${counts.join(', ')}.`);
  return failed === 0;
}
