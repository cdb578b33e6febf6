// Date.now() has whole milliseconds, so the two clocks always seem to differ by up to one.
const JITTER = 2;

let wallLead = Date.now() - performance.now();
let missed = 0;

/**
 * Milliseconds on a clock that advances by the greater of the monotonic and the wall clock. The
 * first stops while the machine is suspended and the second can be set back; a lease must not
 * outlive either.
 */
export function leaseClock(): number {
  const monotonic = performance.now();
  if (Math.abs(Date.now() - monotonic - wallLead) > JITTER) noteWallClockStep();
  return monotonic + missed;
}

function noteWallClockStep(): void {
  let before, wall;
  // A pause between the two readings would look like a step.
  do {
    before = performance.now();
    wall = Date.now();
  } while (performance.now() - before > JITTER / 4);
  const step = wall - before - wallLead;
  if (Math.abs(step) <= JITTER) return;
  if (step > 0) missed += step;
  wallLead += step;
}
