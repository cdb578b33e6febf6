import type { Delivery } from '../messages.js';
import type { Random } from '../random.js';
import { HOT_WATCHDOG_TIMEOUT, namesOf, WAKE_UP_TIME, WATCHDOG_TIMEOUT } from '../settings.js';

/** What a task does with one hold. */
export interface Round {
  readonly action: 'acquire' | 'claim' | 'recover';
  readonly wait: number;
  /** Absent, the watchdog renews the hold. */
  readonly lease?: number;
  readonly maxStall?: number;
  readonly maxHold?: number;
  readonly work: number;
  /** Absent, the work is a wait that heeds the hold's signal. */
  readonly manner?: 'hang' | 'block' | 'block-and-look';
  /** It releases at once, without even a look at the counter. */
  readonly isEmpty?: boolean;
  readonly reenters: boolean;
  /** The locks to take, each under those before it. */
  readonly names?: readonly string[];
  readonly delivery?: Delivery;
  /** Set if the round ends with a hand-off instead of a release. */
  readonly handOff?: { readonly life: number; readonly delays: readonly number[] };
}

type Variation = (usual: Round) => Round;

// Work that is past its limit goes on for long enough to show whether a waiter gets in.
const OVERTIME = WAKE_UP_TIME + 200;

export function stalling(random: Random): Variation {
  const kinds = random.deal([
    'bare',
    'bare',
    'off',
    'long',
    'past',
    'hung',
    'short',
    'capped',
  ] as const);
  return (usual) => {
    const manner = random.chance(50) ? 'block' : 'block-and-look';
    const round: Round = { ...usual, wait: random.between(2_000, 6_000), lease: undefined, manner };
    switch (kinds.next().value) {
      case 'bare':
        return { ...round, work: WATCHDOG_TIMEOUT + random.between(100, 1_500) };
      case 'off':
        return { ...round, maxStall: 0, work: WATCHDOG_TIMEOUT + OVERTIME };
      case 'short':
        return { ...round, maxStall: 1_000, work: random.between(50, 600) };
      case 'long':
        return { ...round, maxStall: 2_500, work: WATCHDOG_TIMEOUT + random.between(100, 700) };
      case 'past': {
        const maxStall = random.between(100, 700);
        return { ...round, maxStall, work: maxStall + WATCHDOG_TIMEOUT + OVERTIME };
      }
      case 'capped': {
        const maxHold = random.between(200, 700);
        return { ...round, maxHold, work: maxHold + WATCHDOG_TIMEOUT + OVERTIME };
      }
      case 'hung': {
        const maxHold = random.between(200, WATCHDOG_TIMEOUT + 500);
        const maxStall = random.chance(50) ? 1_000 : undefined;
        return { ...round, maxStall, maxHold, manner: 'hang', work: maxHold + OVERTIME };
      }
    }
  };
}

/** Brief holds under the watchdog, with enough of the usual ones to follow and be followed. */
export function hurrying(random: Random): Variation {
  return (usual) => {
    const work = random.between(0, 2);
    if (random.chance(10)) return { ...usual, work };
    // Long enough to need the lease that it began with, and a renewal.
    const isLong = random.between(1, 400) === 1;
    const wait = random.between(500, 3_000);
    const long = random.between(60, 1.2 * HOT_WATCHDOG_TIMEOUT);
    return { ...usual, wait, lease: undefined, work: isLong ? long : work, reenters: isLong };
  };
}

/** A brief turn is followed by a relay or a direct grant, and a longer one by a request. */
export function takingTurns(random: Random): Variation {
  return (usual) => ({
    ...usual,
    wait: random.between(3_000, 8_000),
    lease: undefined,
    isEmpty: random.chance(30),
    work: random.chance(80) ? random.between(1, 10) : random.between(60, 300),
  });
}

export function handingOff(random: Random): Variation {
  const fates = random.deal(['once', 'once', 'twice', 'twice', 'again', 'late', 'never'] as const);
  return (usual) => {
    if (random.chance(45)) return usual;
    const life = random.between(300, 1_000);
    const soon = random.between(0, 150);
    const delays = {
      once: [soon],
      twice: [soon, soon],
      again: [soon, soon + random.between(20, 200)],
      late: [life + random.between(-30, 400)],
      never: [],
    }[fates.next().value];
    return { ...usual, handOff: { life, delays } };
  };
}

/** Half of the flows keep to one order, and so wait in chains but never close a cycle alone. */
export function crossing(random: Random): Variation {
  return (usual) => {
    const [first, second, third] = random.deal(namesOf('deadlock'));
    const names = [first, second, third].slice(0, random.between(2, 3)) as string[];
    if (random.chance(50)) names.sort();
    // Long enough for another flow to take its first lock meanwhile.
    return { ...usual, names, work: Math.max(usual.work, random.between(20, 120)) };
  };
}
