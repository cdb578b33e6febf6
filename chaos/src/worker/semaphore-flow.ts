import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@leasehold/core';
import type { Call } from '../history.js';
import type { Random } from '../random.js';
import { GENERATION, generationOf, PERMITS } from '../settings.js';
import { type Flow, RECOVERY_WAIT, type Surroundings } from './flow.js';

/** Takes and gives back permits that have no lease. A kill loses them, so each name is soon left. */
export class SemaphoreFlow implements Flow {
  constructor(
    private readonly client: Client,
    private readonly random: Random,
    private readonly surroundings: Surroundings,
  ) {}

  async runUntilFinish(): Promise<void> {
    const { random } = this;
    const { finish, recorder } = this.surroundings;
    let sized: number | undefined;
    while (!finish.aborted) {
      const generation = Math.floor(recorder.now() / GENERATION.semaphore);
      const name = generationOf('semaphore', generation);
      if (sized !== generation) {
        await this.look(generationOf('semaphore', generation - 2));
        if (await this.set(name)) sized = generation;
      }
      await this.use(name, 'acquire', random.chance(15) ? 0 : random.between(50, 400));
      await sleep(random.between(0, 150));
    }
  }

  async recover(): Promise<void> {
    const name = generationOf('semaphore', 'last');
    while (!(await this.set(name))) await sleep(100);
    await this.use(name, 'recover', RECOVERY_WAIT);
  }

  private async set(name: string): Promise<boolean> {
    const set = (): Promise<boolean> => this.client.getSemaphore(name).trySetPermits(PERMITS);
    return (await this.call({ action: 'set', name }, set)).outcome === 'ok';
  }

  private async look(name: string): Promise<void> {
    await this.call({ action: 'look', name }, () =>
      this.client.getSemaphore(name).availablePermits(),
    );
  }

  private async use(name: string, action: Call['action'], wait: number): Promise<void> {
    const semaphore = this.client.getSemaphore(name);
    const count = this.random.chance(20) ? PERMITS : 1;
    const { id, outcome } = await this.call({ action, name, count, wait }, () =>
      semaphore.acquire({ permits: count, wait }),
    );
    if (outcome !== 'ok') return;
    await sleep(this.random.between(1, 80));
    await this.call({ action: 'release', name, count, undoes: id }, () => semaphore.release(count));
  }

  private call(
    terms: Pick<Call, 'action'> & Partial<Call>,
    make: () => Promise<Call['result'] | void>,
  ): Promise<Call> {
    return this.surroundings.recorder.call({ primitive: 'semaphore', wait: 0, ...terms }, make);
  }
}
