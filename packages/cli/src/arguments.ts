// Options whose values are numbers. The parser puts the flag's name before each refusal.
import { InvalidArgumentError, Option } from 'commander';
import ms from 'ms';

const LONGEST_TIMER = 2 ** 31 - 1;

/** Whole milliseconds, or NaN. */
function millisecondsIn(text: string): number {
  // `ms` would throw at an empty text and accept a sign. For what it cannot read, it gives nothing.
  const time = /^[\d.]/.test(text) ? Number(ms(text as ms.StringValue)) : NaN;
  // In floating point, 1.1 h is a hair more than 3,960,000 ms.
  const exact = Number(time.toPrecision(15));
  return Number.isInteger(exact) ? exact : NaN;
}

/** A time such as `30s`, which is read as milliseconds. A bare number is milliseconds already. */
export function duration(
  flags: string,
  description: string,
  least = 0,
  most = LONGEST_TIMER,
): Option {
  return new Option(flags, description).argParser((text) => {
    const time = millisecondsIn(text.trim());
    if (time >= least && time <= most) return time;
    throw new InvalidArgumentError(
      `Give a time such as 500ms, 30s, 5m or 1h: whole milliseconds, from ${least} to ${most}.`,
    );
  });
}

/** A whole number, in decimal digits. */
export function count(flags: string, description: string, least: number, most: number): Option {
  return new Option(flags, description).argParser((text) => {
    const number = /^\d+$/.test(text.trim()) ? Number(text) : NaN;
    if (number >= least && number <= most) return number;
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  });
}
