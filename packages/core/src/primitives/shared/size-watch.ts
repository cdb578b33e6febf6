import { LeaseholdError, lockTimeout } from '../../api/errors.js';
import { type AttemptResult, lineResult } from '../../line/results.js';
import type { Names } from '../../redis/protocol/names.js';
import type { Reply } from '../../redis/protocol/operation.js';
import { quote } from '../../util/quote.js';

// Names can be endless, and one warning makes the point.
const warnedClients = new WeakSet<Names>();

/** Reads the answers to one call for permits, and notices a semaphore that nobody has sized. */
export class SizeWatch {
  private isUnsized = false;

  constructor(
    private readonly client: Names,
    private readonly name: string,
    private readonly remedy: string,
  ) {}

  read(reply: Reply): AttemptResult {
    const result = lineResult(reply);
    this.isUnsized = result.room < 0;
    // A call that waits without limit, or gives `false`, has no error to say it in.
    if (this.isUnsized && !warnedClients.has(this.client)) {
      warnedClients.add(this.client);
      const code = 'LEASEHOLD_UNSIZED_SEMAPHORE';
      process.emitWarning(this.complaint, { type: 'LeaseholdWarning', code });
    }
    return result;
  }

  timeout(wait: number): LeaseholdError {
    if (!this.isUnsized) return lockTimeout(this.name, wait);
    const message = `No permit came in ${wait} ms. ${this.complaint}`;
    return new LeaseholdError('LOCK_TIMEOUT', message, this.name);
  }

  private get complaint(): string {
    return `The semaphore ${quote(this.name)} has no size: nobody set one, or Redis no longer has it. ${this.remedy}`;
  }
}
