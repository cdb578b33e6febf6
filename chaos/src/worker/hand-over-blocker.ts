import { HAND_OVER_STEPS, type HandOverStep, type Way } from '../history.js';
import type { Random } from '../random.js';
import { HOT_WATCHDOG_TIMEOUT } from '../settings.js';
import type { Recorder } from './recorder.js';

// A step that has not come about among so many others is left for the next round.
const PATIENCE = 60;
// The line needs a moment to form again after a block.
const RESPITE = 150;

/** Blocks the event loop at each step of a hand-over in turn. */
export class HandOverBlocker {
  private armedAt: number;
  private passed = 0;
  private answersBlocked = 0;

  constructor(
    /** Where in the list of steps it is. Workers begin at different ones. */
    private turn: number,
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

  private lengthAt(step: HandOverStep): number {
    const { random } = this;
    // An answer that is most of a lease old still looks good, so only then can code start on too little.
    if (/^(handed|claimed): heard/.test(step) && this.answersBlocked++ % 3 === 0)
      return random.between(0.65 * HOT_WATCHDOG_TIMEOUT, 0.8 * HOT_WATCHDOG_TIMEOUT);
    return random.chance(70)
      ? HOT_WATCHDOG_TIMEOUT + random.between(100, 400)
      : random.between(100, HOT_WATCHDOG_TIMEOUT);
  }

  private reach(step: string): void {
    const { random, recorder } = this;
    const now = recorder.now();
    if (now < this.armedAt || this.finish.aborted) return;
    const awaited = HAND_OVER_STEPS[this.turn % HAND_OVER_STEPS.length] as HandOverStep;
    if (step === awaited) {
      recorder.block(this.lengthAt(awaited), { step: awaited, looks: random.chance(50) });
    } else if (++this.passed < PATIENCE) {
      return;
    }
    this.turn++;
    this.passed = 0;
    this.armedAt = recorder.now() + RESPITE;
  }
}
