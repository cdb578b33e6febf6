/** The ways of using the API that a plan can switch on. */
export const HABITS = [
  'fixed leases',
  'timed waits',
  'single attempts',
  'aborts',
  're-entry',
  'branches',
  'long holds',
  'extensions',
  'abandoned leases',
  'minHold',
  'forceUnlock',
  'isValid',
  'foreign parties',
  'maxStall',
  'maxHold',
] as const;

export type Habit = (typeof HABITS)[number];
