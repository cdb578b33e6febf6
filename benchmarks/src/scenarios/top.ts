// What `leasehold top` takes to answer, and what the records that it reads cost the locks.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { now } from '../clock.js';
import { Failure } from '../failure.js';
import { runCycles, type Shape, warmUpCycles } from './run-cycles.js';
import { type Bench, count, onlyThisBuild, scaled, type Scenario } from './scenario.js';

const COMMAND = join(__dirname, '../../../dist/cli/main.js');
const PRINT_PEAK_SIZE = `data:text/javascript,process.on('exit', () => console.error(process.resourceUsage().maxRSS))`;
const WAITERS = 19;
// Long enough for a hot name to go on record, at more than the usual rate of requests.
const HOT_ROUND = 2_500;

/** Both halves of a round run in one process, since two differ by more than is to be measured. */
function recordsScenario(
  id: string,
  load: string,
  shape: Shape,
  duration: number,
  rounds: number,
): Scenario {
  let isRecordingFirst = false;
  async function half(bench: Bench, time: number, isRecording: boolean) {
    const [worker] = await bench.workers(1);
    await worker.call('setRecording', shape.clients ?? 1, isRecording);
    return runCycles(bench, time, shape);
  }
  return {
    id,
    title: `${load}, with the records for top and without`,
    group: 'top',
    optIn: true,
    metrics: [
      { key: 'rate', label: 'cycles/s', higherIsBetter: true },
      { key: 'rateWithout', label: 'cycles/s with no records', higherIsBetter: true },
      { key: 'commands', label: 'commands/grant' },
      { key: 'commandsWithout', label: 'commands/grant with no records' },
    ],
    rival: { metric: 'rateWithout' },
    targets: [
      { kind: 'must', metric: 'rate', against: { metric: 'rateWithout' }, bound: ['≥', 0.97] },
      {
        kind: 'must',
        metric: 'commands',
        against: { metric: 'commandsWithout' },
        bound: ['≤', shape.work ? 1.03 : 1.001],
      },
    ],
    rounds,
    duration,
    admits: onlyThisBuild,
    warmUp: (bench, time) => warmUpCycles(bench, time, shape),
    async round(bench, time) {
      isRecordingFirst = !isRecordingFirst;
      const halves = [
        await half(bench, time, isRecordingFirst),
        await half(bench, time, !isRecordingFirst),
      ] as const;
      const [recorded, without] = isRecordingFirst ? halves : [halves[1], halves[0]];
      return {
        rate: recorded.rate,
        rateWithout: without.rate,
        commands: recorded.commandsPerGrant,
        commandsWithout: without.commandsPerGrant,
      };
    },
  };
}

/** Runs the command once, and gives its first row. */
async function runTop({ redis, timeout }: Bench) {
  const { host, port } = redis.directOptions;
  const args = [
    '--import',
    PRINT_PEAK_SIZE,
    COMMAND,
    'top',
    '--json',
    '--redis',
    `${host}:${port}`,
  ];
  const slowest = await redis.watchScripts();
  const start = now();
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { timeout });
  const time = now() - start;
  const first = JSON.parse(stdout.split('\n')[0] || '{}') as { name?: string; waiters?: number };
  return { first, time, size: Number(stderr) / 1_000, slowest: await slowest() };
}

function surveyScenario(size: number): Scenario {
  const few = Math.ceil(size / 100);
  return {
    id: 'top-once',
    title: `leasehold top among ${count(size)} held names and among ${count(few)}, one of which has ${WAITERS} waiters`,
    group: 'top',
    optIn: true,
    site: 'slow log',
    metrics: [
      { key: 'time', label: 'ms to run' },
      { key: 'shownAfter', label: 'ms from the first wait' },
      { key: 'size', label: 'peak MB' },
      { key: 'slowest', label: 'slowest script, ms' },
      { key: 'timeAmongFew', label: 'ms to run among few' },
      { key: 'sizeAmongFew', label: 'peak MB among few' },
    ],
    rival: { metric: 'timeAmongFew' },
    targets: [
      { kind: 'must', metric: 'shownAfter', bound: ['≤', 3_000] },
      { kind: 'must', metric: 'size', against: { metric: 'sizeAmongFew' }, bound: ['≤', 1.2] },
    ],
    rounds: 3,
    // The holds are on record by then, as a running service's are.
    duration: 3_000,
    admits: onlyThisBuild,
    async round(bench, duration) {
      async function among(names: number) {
        const [holder, waiter = holder] = await bench.workers(2);
        const stem = bench.redis.newName();
        await holder.call('takeHolds', stem, names);
        await sleep(duration);
        // The youngest hold, which its age would not bring to the top.
        const hot = `${stem}:${names - 1}`;
        const start = now();
        await waiter.call('addWaiters', hot, WAITERS);
        while (now() - start < bench.timeout) {
          const { first, ...figures } = await runTop(bench);
          if (first.name !== hot || first.waiters !== WAITERS) continue;
          const shownAfter = now() - start;
          await bench.keepWorkers(0);
          await bench.redis.deleteOwnKeys();
          return { ...figures, shownAfter };
        }
        throw new Failure('hung', `top did not show the hot name in ${bench.timeout} ms`);
      }
      const amongFew = await among(few);
      return { ...(await among(size)), timeAmongFew: amongFew.time, sizeAmongFew: amongFew.size };
    },
  };
}

export function topScenarios(scale: number): Scenario[] {
  return [
    surveyScenario(scaled(100_000, scale)),
    recordsScenario('records-solo', 'One task, no contention', { tasks: 1 }, 100, 201),
    recordsScenario(
      'records-contended',
      '64 tasks of one client, one name',
      { tasks: 64, work: 'turn' },
      HOT_ROUND,
      41,
    ),
    recordsScenario(
      'records-clients',
      '32 clients, one name, 1 ms of work',
      { tasks: 32, clients: 32, work: 'millisecond' },
      HOT_ROUND,
      41,
    ),
  ];
}
