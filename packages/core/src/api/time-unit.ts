/** The unit of the times before it in a call. Without one, times are milliseconds. */
export const TimeUnit = Object.freeze({
  /** The default. */
  MILLISECONDS: 'MILLISECONDS',
  /** 1,000 ms. */
  SECONDS: 'SECONDS',
  /** 60 seconds. */
  MINUTES: 'MINUTES',
  /** 60 minutes. */
  HOURS: 'HOURS',
  /** 24 hours. */
  DAYS: 'DAYS',
});

/** One of the members of {@link TimeUnit}. */
export type TimeUnit = keyof typeof TimeUnit;
