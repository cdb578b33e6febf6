import type { Scenario } from './scenarios/scenario.js';
import type { WorkerProcess } from './worker-process.js';

/** Warm processes between two scenarios. Starting and warming them anew takes longer than rounds. */
export class SpareWorkers {
  private readonly byOwner = new Map<string, WorkerProcess[]>();
  private setup: string | undefined;

  /** Ends the processes unless this scenario would have started the same ones. */
  async prepareFor(scenario: Scenario): Promise<void> {
    const { reusesWorkers, primitive, lease, ignoresRtt, site } = scenario;
    const setup = reusesWorkers ? JSON.stringify([primitive, lease, ignoresRtt, site]) : undefined;
    if (setup === this.setup) return;
    this.setup = setup;
    const workers = [...this.byOwner.values()].flat();
    this.byOwner.clear();
    await Promise.all(workers.map((worker) => worker.stop()));
  }

  take(owner: string): WorkerProcess[] {
    const workers = this.byOwner.get(owner) ?? [];
    this.byOwner.delete(owner);
    return workers;
  }

  put(owner: string, workers: WorkerProcess[]): void {
    this.byOwner.set(owner, [...this.take(owner), ...workers]);
  }
}
