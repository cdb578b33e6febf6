import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ExplicitForm } from '../adapters/adapter.js';
import { now } from '../clock.js';
import { Holds, Readers, Waiters } from './crowd.js';
import { CycleRound, type Load } from './cycles.js';
import { hurryPollers, restorePollers } from './hurry.js';
import type { Session } from './session.js';
import { Turn } from './turn.js';

const LOOP_SAMPLE_MS = 10;
const AWAITS_PER_LOOK = 1_000;

async function timed(action: () => Promise<void>): Promise<number> {
  const start = now();
  await action();
  return now() - start;
}

/** What the suite can ask of a worker. */
export function commandsFor(session: Session) {
  let { adapter } = session;
  const holds = new Holds(adapter);
  const readers = new Readers(adapter);
  let waiters = new Waiters(adapter);
  const loopDelay = monitorEventLoopDelay({ resolution: LOOP_SAMPLE_MS });
  let round: CycleRound;
  let turn: Turn;

  return {
    prepareCycles(name: string, load: Load) {
      const clients = session.clients(load.clients ?? 1);
      round = new CycleRound({ clients, query: (key) => session.query(key) }, name, load);
      return round.prepare();
    },
    runCycles: (start: number, duration: number) => round.run(start, duration),
    progress: () => ({
      grants: round.grants,
      queries: round.queries,
      unfinished: round.unfinished,
    }),
    hurryPollers,
    setRecording(clients: number, isOn: boolean) {
      for (const client of session.clients(clients)) client.setRecording?.(isOn);
    },
    tally() {
      restorePollers();
      return round.finish();
    },

    prepare: (name: string, permits: number) => adapter.prepare?.(name, permits),
    ask: (name: string, permits?: number) => void (turn = new Turn(adapter, name, false, permits)),
    granted: () => turn.granted,
    release: () => turn.release(),
    async releaseAfter(delay: number) {
      await sleep(delay);
      const releasedAt = await turn.release();
      // Answering at once would take a core from the process that is being woken.
      await sleep(2);
      return releasedAt;
    },

    takeHolds: (name: string, count: number, usesSignal = false) =>
      timed(() => holds.take(name, count, usesSignal)),
    releaseHolds: () => timed(() => holds.release()),
    losses: () => session.losses,

    addReaders: (name: string, count: number) => timed(() => readers.add(name, count)),
    releaseReaders: () => timed(() => readers.release()),

    addWaiters: (name: string, count: number, permits?: number) =>
      timed(() => waiters.add(name, count, permits)),
    waitersServed: () => timed(() => waiters.served()),
    waiterState: () => ({ admitted: waiters.admitted, overlapped: waiters.overlapped }),

    watchLoop: () => loopDelay.enable(),
    /** The samples are the gaps between ticks of a timer, so its period is taken off. */
    loopDelayP99: () => Math.max(0, loopDelay.percentile(99) / 1e6 - LOOP_SAMPLE_MS),
    heapUsed() {
      (gc as NodeJS.GCFunction)();
      return process.memoryUsage().heapUsed;
    },

    residentSize() {
      (gc as NodeJS.GCFunction)();
      return process.memoryUsage.rss();
    },
    block: (duration: number) =>
      void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, duration),
    /** The milliseconds until the section starts, and until the lock has been released. */
    async timeCycle(name: string) {
      const start = now();
      let granted = NaN;
      await adapter.run(name, () => void (granted = now() - start));
      return { granted, released: now() - start };
    },

    /** Has later turns and waiters use a client with explicit re-entry. */
    useExplicit(form: ExplicitForm) {
      adapter = session.connect({ explicit: form });
      waiters = new Waiters(adapter);
    },
    /** The nanoseconds taken by an `await` that has nothing to do with locks. */
    async timeAwaits(duration: number) {
      const start = now();
      let awaits = 0;
      do {
        for (let index = 0; index < AWAITS_PER_LOOK; index++) await Promise.resolve(index);
        awaits += AWAITS_PER_LOOK;
      } while (now() - start < duration);
      return ((now() - start) * 1e6) / awaits;
    },
  };
}

export type Commands = ReturnType<typeof commandsFor>;
