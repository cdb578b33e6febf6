import { accessSync, constants as files, mkdirSync } from 'node:fs';
import { constants } from 'node:os';
import { describeEnvironment } from './environment.js';
import { messageOf, printable } from './failure.js';
import { type Options, parseOptions } from './options.js';
import { RedisUnderTest } from './redis-under-test.js';
import { writeResults } from './report/files.js';
import { asText } from './report/layout.js';
import { Progress } from './report/progress.js';
import { environmentSection, scenarioSection, summarySection } from './report/sections.js';
import { faultsOf, judge, type ScenarioResult } from './results.js';
import { runRounds } from './rounds.js';
import { Sites } from './sites.js';
import { SpareWorkers } from './spare-workers.js';
import { stopWorkers } from './worker-process.js';

let interruption: 'SIGINT' | 'SIGTERM' | undefined;

/** Unwinds the run, which deletes its keys on the way out. */
function throwIfInterrupted(): void {
  if (interruption) throw new Error('interrupted');
}

function stopOnSignals(): void {
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.once(signal, () => {
      interruption = signal;
      void stopWorkers();
    });
  }
}

async function runSuite(options: Options, sites: Sites): Promise<ScenarioResult[]> {
  const environment = await describeEnvironment(process.argv.slice(2), options, sites.main);
  console.log(asText(environmentSection(environment)));
  const results: ScenarioResult[] = [];
  const spares = new SpareWorkers();
  for (const scenario of options.scenarios) {
    const elapsed = `${Math.round(process.uptime())} s`;
    const place = `${results.length + 1}/${options.scenarios.length}`;
    const progress = new Progress(`[${place}, ${elapsed}] ${scenario.id}`);
    const result = await sites.use(scenario, async (redis) => {
      const contenders = await runRounds(scenario, options, redis, spares, (stage) => {
        throwIfInterrupted();
        progress.show(stage);
      }).finally(() => progress.clear());
      const roundTripMs = scenario.site === 'far' ? redis.roundTrip : undefined;
      return { ...judge(scenario, contenders), roundTripMs };
    });
    throwIfInterrupted();
    results.push(result);
    console.log(asText(scenarioSection(result)));
    // After each scenario, so that an interrupted run keeps what it has.
    writeResults(options.out, environment, results);
  }
  console.log(asText(summarySection(results)));
  const took = Math.round(process.uptime());
  console.log(`Took ${took} s. Wrote results.json, .svg and .md to ${printable(options.out)}`);
  return results;
}

async function main(): Promise<void> {
  const options = parseOptions(process.argv);
  mkdirSync(options.out, { recursive: true });
  accessSync(options.out, files.W_OK);
  const sites = new Sites(await RedisUnderTest.start(options.redis, options.rtt));
  stopOnSignals();
  try {
    for (const fault of faultsOf(await runSuite(options, sites))) {
      console.error(`error: ${fault}`);
      process.exitCode = 1;
    }
  } finally {
    // A spare process may have had a task left that took a lock after its scenario had ended.
    await stopWorkers();
    await sites.stop();
  }
}

main().catch((error: unknown) => {
  if (interruption) process.exit(128 + constants.signals[interruption]);
  console.error(`error: ${printable(messageOf(error))}`);
  process.exit(1);
});
