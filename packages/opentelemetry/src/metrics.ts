import type { LockEvent } from '@leasehold/core';
import type { Attributes, Meter } from '@opentelemetry/api';
import { ending, errorType, notAcquired } from './attributes.js';
import type { Listeners } from './listeners.js';

// The SDK's default buckets suit milliseconds, and these times are seconds.
const SECONDS = {
  unit: 's',
  advice: {
    explicitBucketBoundaries: [
      0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300,
    ],
  },
};

const KINDS = ['lock', 'fair', 'spin', 'read', 'write', 'token', 'permit', 'flight'] as const;

export function metricListeners(
  meter: Meter,
  usersAttributes: ((event: LockEvent) => Attributes) | undefined,
): Listeners {
  const waits = meter.createHistogram('leasehold.wait.duration', {
    description: 'Time from a lock call to its outcome',
    ...SECONDS,
  });
  const holds = meter.createHistogram('leasehold.hold.duration', {
    description: 'Time from a grant to its release or loss',
    ...SECONDS,
  });
  const losses = meter.createCounter('leasehold.hold.losses', {
    description: 'Holds that ended before their holder let go',
    unit: '{hold}',
  });
  const renewalFailures = meter.createCounter('leasehold.renewal.failures', {
    description: 'Tries to renew a hold that failed',
    unit: '{failure}',
  });
  const deadlocks = meter.createCounter('leasehold.deadlocks', {
    description: 'Cycles of holders that wait for each other, of which this client had a wait',
    unit: '{cycle}',
  });

  const labels = (event: LockEvent, more?: Attributes): Attributes => ({
    ...usersAttributes?.(event),
    'leasehold.kind': event.kind satisfies (typeof KINDS)[number],
    ...more,
  });

  // Prometheus sees no increase in a series that begins at 1, and the first loss is the one to hear of.
  for (const kind of KINDS) losses.add(0, { 'leasehold.kind': kind });
  deadlocks.add(0);

  return {
    acquired: (event) => {
      const ofLock = labels(event);
      waits.record(event.waited / 1000, { ...ofLock, ...ending('acquired') });
      // The user's labels are not known any sooner.
      if (usersAttributes) losses.add(0, ofLock);
    },
    notAcquired: (event) => waits.record(event.waited / 1000, labels(event, notAcquired(event))),
    released: (event) =>
      holds.record(event.held / 1000, labels(event, ending('released', event.error))),
    lost: (event) => {
      holds.record(event.held / 1000, labels(event, ending('lost', event.error)));
      losses.add(1, labels(event));
    },
    renewalFailed: (event) => renewalFailures.add(1, labels(event, errorType(event.error))),
    deadlock: () => deadlocks.add(1),
  };
}
