import { unavailable } from '../../transport/failures.js';
import type { Transport } from '../../transport/transport.js';
import { type Abortable, unwatchAbort, watchAbort } from '../../util/abort-watch.js';
import type { Timed } from '../../util/timers.js';
import type { Terms } from '../wait/terms.js';
import type { Outcome } from '../wait/waitable.js';
import type { HoldEntry } from './hold-entry.js';

/**
 * The rest of a call whose wait has ended with no stand-in ready. The start of one and the last
 * attempt share the one `responseTimeout` that the call has left.
 */
export class Overtime implements Outcome<HoldEntry>, Abortable {
  /** The caller's, with a signal that also aborts when the time is up. */
  readonly terms: Terms;
  private readonly stop = new AbortController();
  private readonly limit: Timed;

  constructor(
    private readonly connection: Transport['connection'],
    name: string,
    private readonly asked: Terms,
    private readonly outcome: Outcome<HoldEntry>,
  ) {
    const { responseTimeout } = connection.settings;
    const why = `no answer within ${responseTimeout} ms, in which a new worker thread for maxStall had to connect as well`;
    this.terms = { ...asked, signal: this.stop.signal };
    this.limit = connection.timers.unlessAnswered(responseTimeout, () =>
      this.cancel(unavailable(connection.address, name, why)),
    );
    watchAbort(asked.signal, this);
  }

  cancel(reason: unknown): void {
    this.stop.abort(reason);
  }

  onGranted(entry: HoldEntry): void {
    this.end().onGranted(entry);
  }

  onBusy(): void {
    this.end().onBusy();
  }

  onFailed(error: unknown): void {
    this.end().onFailed(error);
  }

  private end(): Outcome<HoldEntry> {
    this.connection.timers.cancel(this.limit);
    unwatchAbort(this.asked.signal, this);
    return this.outcome;
  }
}
