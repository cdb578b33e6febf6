// Three replicas whose clocks differ run the same schedule. The job is over before the next replica
// reaches the tick, so a lock alone lets it run again; `minHold` keeps the lock taken meanwhile.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { reportFailure, runExample, Stage } from './support/stage.js';

const CLOCK_ERRORS = [-200, 0, 200];
const TICKS = 3;
const PERIOD = 2000;
const JOB = 30;
// Longer than the clocks differ, and shorter than the period less that difference.
const MIN_HOLD = 1000;

async function replica(stage: Stage, clockError: number): Promise<void> {
  const { client, redis } = stage;
  const now = (): number => Date.now() + clockError;

  async function runJob(name: string, tick: number, minHold: number): Promise<void> {
    const lock = client.getLock(`lock:${name}`);
    if (!(await lock.tryLock({ minHold }))) return;
    try {
      await sleep(JOB);
      await redis.hincrby(name, String(tick), 1);
    } finally {
      await lock.unlock();
    }
  }

  try {
    await client.getLock('connected').isLocked();
    process.send?.('ready');
    const [start] = (await once(process, 'message')) as [number];
    for (let tick = 0; tick < TICKS; tick++) {
      await sleep(Math.max(start + tick * PERIOD - now(), 0));
      await Promise.all([runJob('plain', tick, 0), runJob('held', tick, MIN_HOLD)]);
    }
  } finally {
    await stage.close();
  }
}

async function main({ redis, env }: Stage): Promise<void> {
  const replicas = CLOCK_ERRORS.map((error) => fork(__filename, [String(error)], { env }));
  const exited = Promise.all(replicas.map((child) => once(child, 'exit')));
  await Promise.race([Promise.all(replicas.map((child) => once(child, 'message'))), exited]);
  const start = Date.now() + 400;
  for (const child of replicas) child.send(start);
  await exited;
  console.log(`Runs per tick with a lock alone: ${(await redis.hvals('plain')).join(', ')}`);
  console.log(`Runs per tick with minHold: ${(await redis.hvals('held')).join(', ')}`);
}

if (process.argv[2] === undefined) runExample(main);
else replica(Stage.fromParent(), Number(process.argv[2])).catch(reportFailure);
