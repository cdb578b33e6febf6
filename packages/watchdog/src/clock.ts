/** What `setTimeout` gives. */
export interface Timer {
  ref(): unknown;
  unref(): unknown;
}

/** Time and the event loop. A simulation brings its own. */
export interface Clock {
  /** Monotonic milliseconds. */
  now(): number;
  /** Milliseconds as {@link createLeaseClock} counts them. */
  leaseNow(): number;
  setTimeout(action: () => void, delay: number): Timer;
  clearTimeout(timer: Timer | undefined): void;
  /** Runs the action after Node has next read its sockets. */
  setImmediate(action: () => void): void;
  /** Runs the action before Node reads any socket. */
  nextTick(action: () => void): void;
}

// Date.now() has whole milliseconds, so the two clocks always seem to differ by up to one.
const JITTER = 2;

/**
 * Gives milliseconds on a clock that advances by the greater of a monotonic and a wall clock. The
 * first stops while the machine is suspended and the second can be set back; a lease must not
 * outlive either.
 */
export function createLeaseClock(monotonicNow: () => number, wallNow: () => number): () => number {
  let wallLead = wallNow() - monotonicNow();
  let missed = 0;

  function noteWallClockStep(): void {
    let before, wall;
    // A pause between the two readings would look like a step.
    do {
      before = monotonicNow();
      wall = wallNow();
    } while (monotonicNow() - before > JITTER / 4);
    const step = wall - before - wallLead;
    if (Math.abs(step) <= JITTER) return;
    if (step > 0) missed += step;
    wallLead += step;
  }

  return () => {
    const monotonic = monotonicNow();
    if (Math.abs(wallNow() - monotonic - wallLead) > JITTER) noteWallClockStep();
    return monotonic + missed;
  };
}

export const leaseClock = createLeaseClock(
  () => performance.now(),
  () => Date.now(),
);

/** Whatever the globals are at each call, so fake timers drive it. */
export const systemClock: Clock = {
  now: () => performance.now(),
  leaseNow: leaseClock,
  setTimeout: (action, delay) => setTimeout(action, delay),
  clearTimeout: (timer) => clearTimeout(timer as NodeJS.Timeout | undefined),
  setImmediate: (action) => setImmediate(action),
  nextTick: (action) => process.nextTick(action),
};
