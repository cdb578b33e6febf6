import { type ChildProcess, fork } from 'node:child_process';
import { join } from 'node:path';
import type { RedisOptions } from 'ioredis';
import type { ProxyTotals } from './proxy.js';

// Beyond these, a round measures the proxy or a busy machine rather than the library.
const MOST_LATENESS = 0.5;
const MOST_CPU = 80;

/** How the proxy did over a stretch of time. */
export interface DelayFigures {
  /** The mean milliseconds for which it held a reply. */
  readonly delay: number;
  /** Its CPU time, as a percentage of one core. */
  readonly proxyCpu: number;
}

/** The suite's end of the proxy that delays a server's replies. */
export class Delay {
  port = 0;
  private readonly asking: { resolve(answer: unknown): void; reject(error: Error): void }[] = [];

  private constructor(
    private readonly child: ChildProcess,
    private readonly milliseconds: number,
  ) {
    const fail = (): void => {
      for (const each of this.asking.splice(0)) each.reject(new Error('the delay proxy ended'));
    };
    child.on('message', (answer) => this.asking.shift()?.resolve(answer));
    child.on('error', fail).on('exit', fail);
  }

  static async start({ host, port }: RedisOptions, milliseconds: number): Promise<Delay> {
    const args = [host, port, milliseconds].map(String);
    const delay = new Delay(fork(join(__dirname, 'proxy.js'), args), milliseconds);
    delay.port = (await delay.nextAnswer()) as number;
    return delay;
  }

  /** Starts watching. The function returned gives how the proxy has done since. */
  async watch(): Promise<() => Promise<DelayFigures>> {
    const before = await this.totals();
    return async () => {
      const after = await this.totals();
      return {
        delay: (after.heldFor - before.heldFor) / (after.deliveries - before.deliveries),
        proxyCpu: (100 * (after.cpu - before.cpu)) / (after.at - before.at),
      };
    };
  }

  fellBehind({ delay, proxyCpu }: DelayFigures): boolean {
    return delay > this.milliseconds + MOST_LATENESS || proxyCpu > MOST_CPU;
  }

  stop(): void {
    this.child.kill();
  }

  private totals(): Promise<ProxyTotals> {
    const answer = this.nextAnswer();
    this.child.send('totals');
    return answer as Promise<ProxyTotals>;
  }

  private nextAnswer(): Promise<unknown> {
    return new Promise((resolve, reject) => this.asking.push({ resolve, reject }));
  }
}
