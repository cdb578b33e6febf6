import { InvalidArgumentError, Option, program } from 'commander';
import type { Batch } from './batch.js';
import { type Plant, PLANTS } from './plants/catalogue.js';
import { plant } from './plants/plant.js';

const VIOLATED = 1;
const COULD_NOT_RUN = 2;

interface Flags extends Omit<Batch, 'workload' | 'fault'> {
  readonly seed?: number;
  readonly workload?: string;
  readonly fault?: string;
}

function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,12}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least}, of up to 12 digits.`);
  };
}

function namesIn<Name extends string>(known: Record<Name, unknown>, flag: string, list?: string) {
  return list?.split(',').map((name) => {
    if (Object.hasOwn(known, name)) return name as Name;
    throw new Error(`${flag} has no '${name}'. Choose from ${Object.keys(known).join(', ')}.`);
  });
}

async function main({ seed, workload, fault, ...flags }: Flags): Promise<void> {
  // The faults make the product warn all the time, which would bury the report.
  process.removeAllListeners('warning');
  if (flags.plant !== undefined) plant(flags.plant, PLANTS[flags.plant] as Plant);
  // These load the product, so they must come after the plant.
  const { runBatch } = await import('./batch.js');
  const { WORKLOADS } = await import('./workloads/index.js');
  const { FAULTS } = await import('./faults/index.js');
  const hasPassed = await runBatch({
    ...flags,
    ...(seed !== undefined && { from: seed, seeds: 1 }),
    workload: namesIn(WORKLOADS, '--workload', workload),
    fault: namesIn(FAULTS, '--fault', fault),
  });
  if (!hasPassed) process.exitCode = VIOLATED;
}

program
  .name('npm run simulate --')
  .description('Runs the engine and its Lua on a virtual clock and network, and checks each step.')
  .addOption(
    new Option('--seed <number>', 'run only this seed')
      .argParser(wholeNumber(0))
      .conflicts(['from', 'seeds']),
  )
  .option('--seeds <count>', 'how many seeds to run', wholeNumber(1), 1_000)
  .option('--from <number>', 'the first seed', wholeNumber(0), 1)
  .option('--workload <names>', 'choose only from these workloads, separated by commas')
  .option('--fault <names>', 'choose only from these faults, separated by commas')
  .addOption(
    new Option('--plant <bug>', 'put a known bug into the product').choices(Object.keys(PLANTS)),
  )
  .option('--trace', 'print all that happens')
  .option('--hash', "print a hash of each seed's trace")
  .option('--keep-going', 'go on after a failure, and give each one line')
  .exitOverride(({ exitCode }) => process.exit(exitCode && COULD_NOT_RUN))
  .action(main)
  .parseAsync()
  .catch((error: Error) => {
    console.error(`error: ${error.message}`);
    process.exitCode = COULD_NOT_RUN;
  });
