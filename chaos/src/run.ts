import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { type Clock, clockSince, machineTime } from './clock.js';
import { Courier } from './courier.js';
import { COORDINATOR, emptyHistory, type Fault, type History } from './history.js';
import { findLeftovers, watchForUnexpiringKeys } from './leftovers.js';
import { Random } from './random.js';
import { plan, type PlannedFault } from './schedule.js';
import { ServerFaults } from './server-faults.js';
import { crewOf, LONGEST_UNRECORDED_GAP, type Settings, TICK } from './settings.js';
import { setStage, type Stage } from './stage.js';
import { FencedStore } from './store.js';
import { type Peers, WorkerProcess } from './worker-process.js';
import { WorkerSlot } from './worker-slot.js';

const LONGEST_EXTRA_CALM = 90_000;

/** Plays the schedule, and resolves when its time is up and every fault has healed. */
async function inflictFaults(
  history: History,
  stage: Stage,
  slots: WorkerSlot[],
  now: Clock,
): Promise<void> {
  const { settings } = history;
  const schedule = plan(settings);
  const servers = new ServerFaults(
    stage,
    slots.map(({ proxy }) => proxy),
    history,
    now,
  );
  const start = now();
  const failure = new AbortController();
  // Every lane of the schedule listens to this signal, which is more than Node allows without a
  // warning.
  setMaxListeners(0, failure.signal);
  const reach = (at: number): Promise<void> =>
    sleep(Math.max(start + at - now(), 0), undefined, { signal: failure.signal });

  async function playLane<Kind extends Fault['kind']>(
    lane: PlannedFault<Kind>[],
    inflict: (fault: PlannedFault<Kind>) => Promise<Partial<Fault> | false>,
  ): Promise<void> {
    for (const fault of lane) {
      await reach(fault.at);
      const from = now();
      const details = await inflict(fault);
      if (details) history.faults.push({ kind: fault.kind, from, until: now(), ...details });
    }
  }

  const lanes = [
    ...schedule.servers.map((lane) => playLane(lane, (fault) => servers.inflict(fault))),
    ...slots.map((slot, worker) =>
      playLane(
        schedule.workers[worker] ?? [],
        async ({ kind, length }) => (await slot.suffer(kind, length)) && { worker },
      ),
    ),
    reach(settings.duration),
  ];
  // If a fault cannot be caused, the other lanes must stop before their servers are taken away.
  await Promise.all(lanes.map((lane) => lane.catch((error) => failure.abort(error))));
  failure.signal.throwIfAborted();
}

async function recordOwnStalls({ stalls }: History, now: Clock, end: AbortSignal): Promise<void> {
  while (!end.aborted) {
    const from = now();
    const gap = { from, until: await sleep(TICK).then(now) };
    if (gap.until - from > LONGEST_UNRECORDED_GAP) stalls.push({ process: COORDINATOR, ...gap });
  }
}

/**
 * Starts Redis and the workers, runs them under faults, stops them, and gives the history. The calm
 * is drawn out until `isEnough`, which sees no calls or holds yet: those come as a worker ends.
 */
export async function run(
  settings: Settings,
  isEnough: (history: History) => boolean = () => true,
): Promise<History> {
  const history = emptyHistory(settings);
  const stage = await setStage(settings);
  const { deployment } = stage;
  const slots: WorkerSlot[] = [];
  const end = new AbortController();
  try {
    const origin = machineTime();
    const now = clockSince(origin);
    const store = new FencedStore(history.writes, now);
    const courier = new Courier(history, slots, now, end.signal);
    const peers: Peers = {
      carry: (parcel) => courier.carry(parcel),
      onBlocked(step, by) {
        for (const { process } of slots) if (process !== by) process.tellOfBlock(step);
      },
    };
    void recordOwnStalls(history, now, end.signal);
    void watchForUnexpiringKeys(deployment, history.leftovers, end.signal);
    const starts: Promise<void>[] = [];
    for (const [worker, primitives] of crewOf(settings).entries()) {
      const { address, proxy } = await deployment.throughProxy();
      const ways = await Promise.all(stage.voters.map((voter) => voter.throughProxy()));
      const voters = ways.map((way) => way.address);
      const spawn = (kills: number): WorkerProcess =>
        new WorkerProcess(
          { settings, address, voters, origin, process: `${worker}.${kills}` },
          history,
          store,
          peers,
        );
      const aims = new Random(settings.seed, `aims ${worker}`).deal(primitives);
      const slot = new WorkerSlot(
        proxy,
        ways.map((way) => way.proxy),
        aims,
        spawn,
      );
      slots.push(slot);
      starts.push(slot.process.started());
    }
    await Promise.all(starts);
    await inflictFaults(history, stage, slots, now);
    await sleep(settings.calm);
    await until(() => isEnough(history), LONGEST_EXTRA_CALM);
    await Promise.all(slots.map(({ process }) => process.finish()));
    history.leftovers.push(...(await findLeftovers(deployment, settings)));
    for (const voter of stage.voters) {
      history.leftovers.push(...(await findLeftovers(voter, { ...settings, primitive: 'red' })));
    }
    await Promise.all(slots.map(({ process }) => process.close()));
    return history;
  } finally {
    end.abort();
    await Promise.all(slots.map((slot) => slot.stop()));
    await stage.stop();
  }
}
