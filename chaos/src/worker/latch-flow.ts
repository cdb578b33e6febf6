import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@leasehold/core';
import type { Call } from '../history.js';
import type { Random } from '../random.js';
import { GENERATION, generationOf, tasksOf } from '../settings.js';
import { type Flow, RECOVERY_WAIT, type Surroundings } from './flow.js';

/** Awaits each latch, counts it down once and reads it. One flow sets each, once and beforehand. */
export class LatchFlow implements Flow {
  constructor(
    private readonly client: Client,
    private readonly random: Random,
    private readonly surroundings: Surroundings,
    private readonly isSetter: boolean,
  ) {}

  async runUntilFinish(): Promise<void> {
    const { random } = this;
    const { finish, recorder, settings } = this.surroundings;
    const parties = settings.workers * tasksOf('latch');
    const pending = new Set<Promise<unknown>>();
    while (!finish.aborted) {
      const generation = Math.floor(recorder.now() / GENERATION.latch);
      const name = generationOf('latch', generation);
      const next = generationOf('latch', generation + 1);
      // A wait can outlast its generation, or no wake-up would ever be overdue.
      const part: Promise<unknown> = Promise.all([
        this.isSetter && this.set(next, random.between(2, parties)),
        this.await(name, 'await', random.between(0, 2 * GENERATION.latch)),
        sleep(random.between(0, GENERATION.latch / 2)).then(() => this.countDown(name)),
      ]).finally(() => pending.delete(part));
      pending.add(part);
      // A timer can be a little early, and the generation would then be played twice.
      await sleep(Math.max((generation + 1) * GENERATION.latch - recorder.now(), 0) + 5);
    }
    await Promise.all(pending);
  }

  async recover(): Promise<void> {
    const name = generationOf('latch', this.surroundings.recorder.process);
    while ((await this.set(name, 1)).outcome !== 'ok') await sleep(100);
    await Promise.all([this.await(name, 'recover', RECOVERY_WAIT), this.countDown(name)]);
  }

  private set(name: string, count: number): Promise<Call> {
    const latch = this.client.getCountDownLatch(name);
    return this.call({ action: 'set', name, count }, () => latch.trySetCount(count));
  }

  private await(name: string, action: Call['action'], wait: number): Promise<Call> {
    return this.call({ action, name, wait }, () => this.client.getCountDownLatch(name).await(wait));
  }

  private async countDown(name: string): Promise<void> {
    const { recorder, store } = this.surroundings;
    const latch = this.client.getCountDownLatch(name);
    // Announce it first: a count-down that a kill kept out of the history would look like a double
    // count.
    await this.call({ action: 'intend', name }, () => Promise.resolve());
    recorder.flush();
    await store.access({ hold: recorder.process, name: 'latch' });
    await this.call({ action: 'count-down', name }, () => latch.countDown());
    await this.call({ action: 'look', name }, () => latch.getCount());
  }

  private call(
    terms: Pick<Call, 'action'> & Partial<Call>,
    make: () => Promise<Call['result'] | void>,
  ): Promise<Call> {
    return this.surroundings.recorder.call({ primitive: 'latch', wait: 0, ...terms }, make);
  }
}
