import type { TimeUnit } from '../time-unit.js';
import { mustBe } from './checks.js';

const MILLISECONDS_PER: Readonly<Record<TimeUnit, number>> = {
  MILLISECONDS: 1,
  SECONDS: 1_000,
  MINUTES: 60_000,
  HOURS: 3_600_000,
  DAYS: 86_400_000,
};

export function isTimeUnit(value: unknown): value is TimeUnit {
  return typeof value === 'string' && Object.hasOwn(MILLISECONDS_PER, value);
}

/** Milliseconds per unit. */
export function checkUnit(unit: unknown, name: string): number {
  if (unit === undefined) return 1;
  return isTimeUnit(unit) ? MILLISECONDS_PER[unit] : mustBe('unit', 'a TimeUnit', unit, name);
}
