import { randomInt } from 'node:crypto';
import { closeSync, openSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { InvalidArgumentError, Option, program } from 'commander';
import { check } from './checker/check.js';
import { commandFor, summarize } from './report.js';
import { run } from './run.js';
import { faultKindsOf } from './schedule.js';
import {
  DRIVERS,
  PRIMITIVES,
  REPLICAS,
  SERVER_FAULTS,
  type Settings,
  TOPOLOGIES,
  WORKER_FAULTS,
} from './settings.js';

const VIOLATED = 1;
const COULD_NOT_RUN = 2;

interface Flags extends Omit<Settings, 'seed'> {
  readonly seed?: number;
  readonly history?: string;
}

function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}

async function main({ history: file, ...flags }: Flags): Promise<void> {
  if (flags.replicas === 'one' && ['single', 'sharded'].includes(flags.topology)) {
    throw new Error(
      '--replicas one needs a replica. Add --topology sentinel or --topology cluster.',
    );
  }
  const settings: Settings = {
    ...flags,
    duration: flags.duration * 1_000,
    calm: flags.calm * 1_000,
    seed: flags.seed ?? randomInt(2 ** 31),
  };
  const possible: string[] = faultKindsOf(settings);
  const impossible = settings.faults?.find((kind) => !possible.includes(kind));
  if (impossible) throw new Error(`--faults names ${impossible}, which this run cannot have.`);
  // A path that cannot be written should fail now, not after the run. An old file is kept till then.
  if (file !== undefined) closeSync(openSync(file, 'a'));
  console.log(`Seed ${settings.seed}. To repeat this schedule:\n${commandFor(settings)}\n`);

  const history = await run(settings);
  const verdict = check(history);
  console.log(summarize(history, verdict));
  if (file !== undefined) writeFileSync(file, JSON.stringify(history));
  if (verdict.violations.length > 0) process.exitCode = VIOLATED;
}

// Exiting, unlike dying of the signal, stops the servers and workers.
for (const signal of ['SIGINT', 'SIGTERM'] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

program
  .name('npm run chaos --')
  .description('Runs workers against throwaway Redis servers under faults, and checks the history.')
  .addOption(
    new Option('--topology <name>', 'how Redis is deployed').choices(TOPOLOGIES).default('single'),
  )
  .addOption(new Option('--driver <name>', 'the Redis client').choices(DRIVERS).default('ioredis'))
  .addOption(
    new Option('--primitive <name>', 'what to lock with; "broken" is meant to fail')
      .choices([...PRIMITIVES, 'all', 'broken'])
      .default('all'),
  )
  .option('--duration <seconds>', 'how long to cause faults', wholeNumber(1, 3_600), 30)
  .option('--calm <seconds>', 'how long to go on without faults', wholeNumber(0, 3_600), 15)
  .option('--seed <number>', 'fixes the schedule (default: random)', wholeNumber(0, 2 ** 32))
  .option('--workers <count>', 'how many processes compete', wholeNumber(2, 32), 3)
  .addOption(
    new Option('--replicas <how>', 'how many replicas a grant waits for')
      .choices(REPLICAS)
      .default('auto'),
  )
  .addOption(
    new Option('--faults <kinds...>', 'cause only these (default: all)').choices([
      ...WORKER_FAULTS,
      ...SERVER_FAULTS,
    ]),
  )
  .option('--no-clock-steps', "leave Redis's clock alone; stepping it needs Linux and cc")
  .option('--history <file>', 'save the history there as JSON')
  .exitOverride(({ exitCode }) => process.exit(exitCode && COULD_NOT_RUN))
  .action(main)
  .parseAsync()
  .catch((error: Error) => {
    console.error(`error: ${error.message}`);
    process.exitCode = COULD_NOT_RUN;
  });
