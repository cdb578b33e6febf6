import type { Access, FromWorker } from '../messages.js';

/** A worker's way to the counters in the coordinator. */
export class StoreClient {
  private readonly waiting = new Map<number, (value: number | null) => void>();
  private count = 0;

  constructor(private readonly send: (message: FromWorker) => void) {}

  access(access: Access): Promise<number | null> {
    return new Promise((resolve) => {
      this.waiting.set(++this.count, resolve);
      this.send({ type: 'access', id: this.count, access });
    });
  }

  onAnswer(id: number, value: number | null): void {
    this.waiting.get(id)?.(value);
    this.waiting.delete(id);
  }
}
