import { LeaseholdError } from '@leasehold/core';
import type { LockEvent } from '@leasehold/core';
import type { Attributes, MeterProvider, TracerProvider } from '@opentelemetry/api';

/** Where the telemetry goes, and how metrics are labelled. */
export interface InstrumentOptions {
  /** Where spans go, or `false` for none. The default is the global provider. */
  tracerProvider?: TracerProvider | false;
  /** Where metrics go, or `false` for none. The default is the global provider at this moment. */
  meterProvider?: MeterProvider | false;
  /** Gives more labels for a lock's metrics. Keep their values few: each makes a time series. */
  metricAttributes?: (event: LockEvent) => Attributes;
}

const hasMethod = (value: unknown, method: string): boolean =>
  typeof (Object(value) as Record<string, unknown>)[method] === 'function';

const OPTIONS = new Map<string, { wanted: string; accepts: (value: unknown) => boolean }>([
  [
    'tracerProvider',
    {
      wanted: 'a TracerProvider or false',
      accepts: (v) => v === false || hasMethod(v, 'getTracer'),
    },
  ],
  [
    'meterProvider',
    { wanted: 'a MeterProvider or false', accepts: (v) => v === false || hasMethod(v, 'getMeter') },
  ],
  ['metricAttributes', { wanted: 'a function', accepts: (v) => typeof v === 'function' }],
]);

function refuse(message: string): never {
  throw new LeaseholdError('INVALID_ARGUMENT', message);
}

export function checkArguments(client: unknown, options: unknown): void {
  if (!hasMethod(client, 'getLock')) refuse('client must be a client from createClient().');
  if (typeof options !== 'object' || options === null) refuse('options must be an object.');
  for (const [key, value] of Object.entries(options)) {
    const option = OPTIONS.get(key);
    if (!option) {
      refuse(`Unknown option ${JSON.stringify(key)}. Use: ${[...OPTIONS.keys()].join(', ')}.`);
    }
    if (value !== undefined && !option.accepts(value)) refuse(`${key} must be ${option.wanted}.`);
  }
}
