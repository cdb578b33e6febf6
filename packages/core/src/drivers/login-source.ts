import type { Clock, Timer } from '@leasehold/watchdog';
import type { Credentials } from '../api/settings.js';
import { runNeutral } from '../context/neutral.js';
import { Failure } from '../driver.js';
import { quote } from '../util/quote.js';

// An `expiresAt` below this, in 1973, was meant as seconds or as a duration.
const EARLIEST_EXPIRY = 1e11;
const PASSWORDS_REMEMBERED = 4;

export interface Login {
  readonly username: string | undefined;
  readonly password: string;
  /** In epoch milliseconds, or Infinity. */
  readonly expiresAt: number;
}

/** No message shows a value, since the password may be in the wrong field. */
function checkLogin(result: unknown): Login {
  const { username, password, expiresAt } = Object(result) as Record<string, unknown>;
  const expiry = expiresAt instanceof Date ? expiresAt.getTime() : (expiresAt ?? Infinity);
  if (typeof password !== 'string' || password === '') {
    throw new Error('the credentials function must give an object with a password');
  }
  if (username !== undefined && typeof username !== 'string') {
    throw new Error('the credentials function gave a username that is no string');
  }
  if (typeof expiry !== 'number' || !(expiry > EARLIEST_EXPIRY)) {
    throw new Error('the credentials function must give expiresAt as a Date or epoch milliseconds');
  }
  return { username, password, expiresAt: expiry };
}

/** The user's `credentials` function: bounded in time, checked, and shared by those who ask at once. */
export class LoginSource {
  /** Why the latest call gave nothing, until one does. */
  failure: Failure | undefined;
  private pending: Promise<Login> | undefined;
  private timer: Timer | undefined;
  private passwords: string[] = [];

  constructor(
    private readonly credentials: () => Credentials | Promise<Credentials>,
    private readonly timeout: number,
    private readonly clock: Clock,
  ) {}

  ask(): Promise<Login> {
    return (this.pending ??= this.call().finally(() => {
      this.clock.clearTimeout(this.timer);
      this.pending = undefined;
    }));
  }

  close(): void {
    this.clock.clearTimeout(this.timer);
  }

  private async call(): Promise<Login> {
    const silence = new Promise<never>((_, reject) => {
      const message = `the credentials function gave no answer within ${Math.round(this.timeout)} ms`;
      // After a stall, timers run before sockets are read: give the answer that turn.
      const giveUp = (): void => this.clock.setImmediate(() => reject(new Error(message)));
      this.timer = this.clock.setTimeout(giveUp, this.timeout);
      this.timer.unref();
    });
    const answer = new Promise((resolve) => resolve(runNeutral(this.credentials))).catch(
      (thrown: unknown) => Promise.reject(this.explain(thrown)),
    );
    try {
      const login = checkLogin(await Promise.race([answer, silence]));
      this.passwords = [...new Set([login.password, ...this.passwords])].slice(
        0,
        PASSWORDS_REMEMBERED,
      );
      this.failure = undefined;
      return login;
    } catch (error) {
      this.failure = new Failure('not sent', error as Error);
      throw error;
    }
  }

  /** Only the message is kept: an HTTP client's error carries its request, secrets and all. */
  private explain(thrown: unknown): Error {
    const { message } = Object(thrown) as Partial<Error>;
    let text =
      typeof thrown === 'string' ? thrown : String(message ?? 'something that is no Error');
    for (const password of this.passwords) text = text.replaceAll(password, '***');
    return new Error(`the credentials function threw ${quote(text)}`);
  }
}
