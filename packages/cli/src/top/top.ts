import { setTimeout as sleep } from 'node:timers/promises';
import { Client, type Order, Survey } from '@leasehold/core/dist/internal.js';
import { EXIT, exitCodeOf, messageOf } from '../failure.js';
import { canPrint } from '../output.js';
import { Session, type SessionOptions } from '../session.js';
import { jsonView, screenView, textView, type View } from './views.js';

const USUAL_INTERVAL = 2_000;

export interface TopOptions {
  readonly sort: Order;
  readonly limit?: number;
  readonly interval?: number;
  readonly once?: boolean;
}

/** Takes tables over a session, and opens a new one after any failure. */
class Source {
  private session: Session | undefined;
  private survey: Survey | undefined;

  constructor(private readonly options: SessionOptions) {}

  async take(order: Order, limit: number): ReturnType<Survey['take']> {
    this.session ??= await Session.open(this.options);
    this.survey ??= new Survey(Client.partsOf(this.session.createClient()));
    return this.survey.take(order, limit);
  }

  async close(): Promise<void> {
    const { session } = this;
    this.session = this.survey = undefined;
    await session?.close();
  }
}

export async function top(target: SessionOptions, options: TopOptions): Promise<number> {
  const isOnce = options.once ?? (target.json === true && options.interval === undefined);
  const isScreen = !isOnce && process.stdout.isTTY && process.env.TERM !== 'dumb';
  let order = options.sort;
  let pause = new AbortController();
  const reorder = (chosen: Order): void => {
    order = chosen;
    pause.abort();
  };
  const view: View = target.json
    ? jsonView()
    : await (isScreen ? screenView(reorder) : textView(isOnce));
  const source = new Source(target);
  let hasWorked = false;
  try {
    // The output ends when its reader does, as `head` would.
    while (canPrint()) {
      const asked = order;
      pause = new AbortController();
      try {
        const rows = await source.take(asked, options.limit ?? view.rows);
        view.show({ rows, order: asked, at: new Date() });
        hasWorked = true;
      } catch (error) {
        // A wrong flag or password will not pass, but a restarted server may refuse for a while.
        if (isOnce || (!hasWorked && exitCodeOf(error) !== EXIT.unavailable)) throw error;
        view.showOutage(messageOf(error));
        await source.close();
      }
      if (isOnce) break;
      await sleep(options.interval ?? USUAL_INTERVAL, undefined, pause).catch(() => undefined);
    }
    return EXIT.ok;
  } finally {
    view.close?.();
    await source.close();
  }
}
