import { setTimeout as sleep } from 'node:timers/promises';
import type { Trial } from './exercises.js';
import { fault, ok, type Verdict } from './finding.js';

// Where PUBSUB is forbidden we cannot see the waiter subscribe, so we give it this long.
const BLIND_PAUSE = 500;

async function untilWaiterSleeps({ holder, rival, name }: Trial, ended: AbortSignal) {
  while (!ended.aborted) {
    const { subscribers } = await holder.inspect(name).then(
      ({ waiters }) => waiters,
      () => ({ subscribers: null }),
    );
    await sleep(subscribers === null ? BLIND_PAUSE : 10);
    if (subscribers !== 0) break;
  }
  // A waiter attempts once more after subscribing. This request is answered after that attempt.
  await rival.getLock(name).isLocked();
}

/** Whether a release wakes a waiter. One that does not costs a whole lease, and raises no error. */
export async function judgeDelivery(trial: Trial, timeout: number): Promise<Verdict> {
  const { holder, rival, name, lease } = trial;
  const hold = await holder.getLock(name).lock({ lease, wait: 0 });
  // Use a signal and no `wait`. A wait ends with one last attempt, which would win without a
  // message.
  const waiting = new AbortController();
  const giveUp = setTimeout(() => waiting.abort(), timeout + BLIND_PAUSE);
  const woken = rival
    .getLock(name)
    .withLock(() => performance.now(), { lease, signal: waiting.signal })
    .then(
      (at) => ({ at }),
      (error: unknown) => ({ error, wasSilence: error === waiting.signal.reason }),
    )
    .finally(() => waiting.abort());
  try {
    await untilWaiterSleeps(trial, waiting.signal);
    giveUp.refresh();
    const releasedAt = performance.now();
    await hold.release();
    const outcome = await woken;
    if ('at' in outcome)
      return ok(`A release woke a waiter in ${(outcome.at - releasedAt).toFixed(1)} ms.`);
    if (!outcome.wasSilence) throw outcome.error;
    return fault(
      'A release did not wake a waiter, which would sleep until the lease ends. Allow publishing ' +
        'and subscribing on the lock channels, or use getSpinLock().',
    );
  } finally {
    clearTimeout(giveUp);
    waiting.abort();
  }
}
