import type { Adapter } from '../adapters/adapter.js';
import { now } from '../clock.js';

/** One acquisition that stays inside the lock until it is told to leave. */
export class Turn {
  /** Resolves to the time of the grant. */
  readonly granted: Promise<number>;
  private ended: Promise<unknown> | undefined;
  private leave: (() => void) | undefined;

  constructor(adapter: Adapter, name: string, onlyReads?: boolean, permits?: number) {
    this.granted = new Promise((onGranted) => {
      const section = (): Promise<void> => {
        onGranted(now());
        return new Promise((leave) => (this.leave = leave));
      };
      this.ended = adapter.run(name, section, onlyReads, permits);
    });
  }

  /** Resolves, once the lock is released, to the time at which the release began. */
  async release(): Promise<number> {
    await this.granted;
    const releasedAt = now();
    this.leave?.();
    await this.ended;
    return releasedAt;
  }
}
