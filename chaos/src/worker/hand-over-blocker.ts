import { HAND_OVER_STEPS, type HandOverStep, type Way } from '../history.js';
import type { Random } from '../random.js';
import { HOT_WATCHDOG_TIMEOUT } from '../settings.js';
import type { Recorder } from './recorder.js';

// Steps that have not come about among so many others are left for the next round.
const PATIENCE = 600;
// The line needs a moment to form again after a block.
const RESPITE = 150;

/**
 * Blocks the event loop at each step of a hand-over. The workers share the steps of a round: a
 * block holds them all up, so any repeat would put off the rare steps by seconds.
 */
export class HandOverBlocker {
  private due = new Set(HAND_OVER_STEPS);
  private armedAt: number;
  private passed = 0;
  private answersBlocked = 0;

  constructor(
    private readonly random: Random,
    private readonly recorder: Recorder,
    private readonly finish: AbortSignal,
  ) {
    this.armedAt = recorder.now() + RESPITE;
  }

  /** An answer or a message has come, and the library has yet to see it. */
  onHeard(way: Way): void {
    this.reach(`${way}: heard`);
    if (way !== 'relayed') return;
    setImmediate(() => this.recorder.isHolding('relayed') && this.reach('relayed: swapped'));
  }

  /** A holder's code is at its first line. */
  onStarted(way: Way, isSwapSent: boolean): void {
    this.reach(way === 'relayed' && !isSwapSent ? 'relayed: unsent' : `${way}: started`);
  }

  /** A worker has blocked at this step: this one, or another. */
  onBlocked(step: HandOverStep): void {
    this.due.delete(step);
    this.passed = 0;
  }

  private lengthAt(step: HandOverStep): number {
    const { random } = this;
    // Some blocks last most of a lease. An answer of that age still looks good, so code could start
    // with too little left.
    if (/^(handed|claimed): heard/.test(step) && this.answersBlocked++ % 3 === 0)
      return random.between(0.65 * HOT_WATCHDOG_TIMEOUT, 0.8 * HOT_WATCHDOG_TIMEOUT);
    return random.chance(70)
      ? HOT_WATCHDOG_TIMEOUT + random.between(100, 400)
      : random.between(100, HOT_WATCHDOG_TIMEOUT);
  }

  private reach(moment: string): void {
    const { random, recorder } = this;
    const now = recorder.now();
    if (now < this.armedAt || this.finish.aborted) return;
    if (this.due.size === 0 || ++this.passed > PATIENCE) this.due = new Set(HAND_OVER_STEPS);
    const step = HAND_OVER_STEPS.find((each) => each === moment);
    if (step === undefined || !this.due.has(step)) return;
    this.onBlocked(step);
    recorder.block(this.lengthAt(step), { step, looks: random.chance(50) });
    this.armedAt = recorder.now() + RESPITE;
  }
}
