import type { Client } from '@leasehold/core';
import { type BatchObservableResult, type Meter, ValueType } from '@opentelemetry/api';
import { attach } from './listeners.js';

/** Gives one instrumentation's client. */
type Watched = () => Client;

const gaugesByMeter = new WeakMap<Meter, Gauges>();
const collected = new FinalizationRegistry<() => void>((remove) => remove());

/**
 * `client.stats()` as gauges. A meter has one set for all its clients, since of several values
 * with the same labels it would keep only the last.
 */
class Gauges {
  /** Weak, because a meter lasts as long as the process, and a client does not say when it closes. */
  private readonly watched = new Set<WeakRef<Watched>>();
  private readonly instruments;
  private isObserving = false;
  private wasIdle = true;

  constructor(private readonly meter: Meter) {
    this.instruments = {
      held: meter.createObservableGauge('leasehold.hold.active', {
        description: 'Holds that stand now',
        unit: '{hold}',
        valueType: ValueType.INT,
      }),
      waiting: meter.createObservableGauge('leasehold.wait.active', {
        description: 'Calls that are waiting now',
        unit: '{call}',
        valueType: ValueType.INT,
      }),
      oldestHold: meter.createObservableGauge('leasehold.hold.oldest_age', {
        description: "Age of the oldest hold that stands now, other than a leader's",
        unit: 's',
      }),
      oldestWait: meter.createObservableGauge('leasehold.wait.oldest_age', {
        description: "Age of the oldest call that is waiting now, other than a candidate's",
        unit: 's',
      }),
    };
  }

  /** Counts a client until the function that this returns is called, or `watched` is collected. */
  add(watched: Watched): () => void {
    const reference = new WeakRef(watched);
    const remove = (): void => {
      this.watched.delete(reference);
      this.updateCallback();
    };
    this.watched.add(reference);
    collected.register(watched, remove);
    this.updateCallback();
    return remove;
  }

  private readonly observe = (result: BatchObservableResult): void => {
    // A client that is instrumented twice counts once.
    const clients = new Set([...this.watched].flatMap((each) => each.deref()?.() ?? []));
    let [held, waiting, oldestHold, oldestWait] = [0, 0, 0, 0];
    for (const client of clients) {
      const stats = client.stats();
      held += stats.held;
      waiting += stats.waiting;
      oldestHold = Math.max(oldestHold, stats.oldestHold);
      oldestWait = Math.max(oldestWait, stats.oldestWait);
    }
    const { instruments } = this;
    result.observe(instruments.held, held);
    result.observe(instruments.waiting, waiting);
    result.observe(instruments.oldestHold, oldestHold / 1000);
    result.observe(instruments.oldestWait, oldestWait / 1000);
    this.wasIdle = held + waiting === 0;
    this.updateCallback();
  };

  /**
   * The SDK goes on exporting a gauge's last value when its callback is gone, which would keep an
   * alert firing. So the callback outlasts the last client until it has reported zeros.
   */
  private updateCallback(): void {
    const isNeeded = this.watched.size > 0 || !this.wasIdle;
    if (isNeeded === this.isObserving) return;
    this.isObserving = isNeeded;
    const instruments = Object.values(this.instruments);
    if (isNeeded) this.meter.addBatchObservableCallback(this.observe, instruments);
    else this.meter.removeBatchObservableCallback(this.observe, instruments);
  }
}

/** Adds a client to a meter's gauges, and gives the function that removes it. */
export function observeStats(meter: Meter, client: Client): () => void {
  const gauges = gaugesByMeter.get(meter) ?? new Gauges(meter);
  gaugesByMeter.set(meter, gauges);
  const watched: Watched = () => client;
  const remove = gauges.add(watched);
  // A program may keep only its locks. They keep the client's listeners, and so this one keeps the
  // client in the gauges. The event is one that costs a lock call nothing.
  const detach = attach(client, { deadlock: watched });
  return () => {
    detach();
    remove();
  };
}
