import type { Client } from '@leasehold/core';
import { metrics, trace } from '@opentelemetry/api';
import { Blockers } from './blockers.js';
import { observeStats } from './gauges.js';
import { attach } from './listeners.js';
import { metricListeners } from './metrics.js';
import { checkArguments, type InstrumentOptions } from './options.js';
import { Spans } from './spans.js';

export type { InstrumentOptions };

/** The telemetry of one client. */
export interface Instrumentation {
  /** Stops recording, takes the client out of the gauges, and ends open spans. A second call does nothing. */
  disable(): void;
}

const SCOPE = 'leasehold';

/** Records spans and metrics for a client's waits and holds. Call it after starting the SDK. */
export function instrument(client: Client, options: InstrumentOptions = {}): Instrumentation {
  checkArguments(client, options);
  const { tracerProvider = trace, meterProvider = metrics, metricAttributes } = options;
  const stops: (() => void)[] = [];

  if (tracerProvider) {
    const spans = new Spans(tracerProvider.getTracer(SCOPE), new Blockers(client));
    stops.push(attach(client, spans.listeners), () => spans.endAll());
  }
  if (meterProvider) {
    const meter = meterProvider.getMeter(SCOPE);
    stops.push(
      attach(client, metricListeners(meter, metricAttributes)),
      observeStats(meter, client),
    );
  }

  return {
    disable() {
      for (const stop of stops.splice(0)) stop();
    },
  };
}
