import { setTimeout as sleep } from 'node:timers/promises';
import { Client, type Order, Survey } from '@leasehold/core/dist/internal.js';
import { EXIT, exitCodeOf, messageOf } from '../failure.js';
import { canPrint } from '../output.js';
import { Session, type SessionOptions } from '../session.js';
import { jsonView, screenView, type Table, textView, type View } from './views.js';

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

  async take(order: Order, limit: number): Promise<Table> {
    this.session ??= await Session.open(this.options);
    this.survey ??= new Survey(Client.partsOf(this.session.createClient()));
    const rows = await this.survey.take(order, limit);
    return { rows, order, hasSeenAll: this.survey.hasSeenAll, at: new Date() };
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
      pause = new AbortController();
      try {
        view.show(await source.take(order, options.limit ?? view.rows));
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
