import type { Clock, Timer } from '@leasehold/watchdog';
import type { Credentials } from '../../api/settings.js';
import { runNeutral } from '../../context/neutral.js';
import { Failure, type Logins } from '../driver.js';
import { quote } from '../../util/quote.js';

// An `expiresAt` below this, in 1973, was meant as seconds or as a duration.
const EARLIEST_EXPIRY = 1e11;
const PASSWORDS_REMEMBERED = 4;

export interface Login {
  readonly username: string | undefined;
  readonly password: string;
  /** In epoch milliseconds, or Infinity. */
  readonly expiresAt: number;
}

function noAnswerWithin(time: number): string {
  return `the credentials function gave no answer within ${Math.round(time)} ms`;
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
export class LoginSource implements Logins {
  latest: Login | undefined;
  /** Why the latest call failed. A success clears it. */
  private lastFailure: Failure | undefined;
  private askedAt = 0;
  private pending: Promise<Login> | undefined;
  private timer: Timer | undefined;
  private passwords: string[] = [];

  constructor(
    private readonly credentials: () => Credentials | Promise<Credentials>,
    private readonly timeout: number,
    private readonly clock: Clock,
  ) {}

  get isOpenEnded(): boolean {
    return this.latest?.expiresAt === Infinity;
  }

  /**
   * Why there is no login. A request can time out while the function is still running, so a
   * function that has used half of its own time also counts as the cause.
   */
  get failure(): Failure | undefined {
    const waited = this.pending ? this.clock.now() - this.askedAt : 0;
    if (this.lastFailure || waited < this.timeout / 2) return this.lastFailure;
    return new Failure('not sent', noAnswerWithin(waited));
  }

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
    this.askedAt = this.clock.now();
    const silence = new Promise<never>((_, reject) => {
      const message = noAnswerWithin(this.timeout);
      // Node runs timers before it reads sockets, so let it read first: the answer may be there.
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
      this.lastFailure = undefined;
      return (this.latest = login);
    } catch (error) {
      this.lastFailure = new Failure('not sent', error as Error);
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
