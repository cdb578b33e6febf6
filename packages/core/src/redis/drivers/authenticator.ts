import type { DriverOptions } from '../driver.js';
import { LONGEST_TIMER } from '../../api/options/settings.js';
import { BackgroundTimer } from '../../util/background-timer.js';
import type { Timers } from '../../util/timers.js';
import { type Login, LoginSource } from './login-source.js';

// The credentials function gets this share of `responseTimeout`, so that its error reaches a call
// before the call's own timeout does.
const TIMEOUT_SHARE = 0.8;
// How much of a password's remaining life may pass before the next is asked for.
const LIFE_USED = 0.75;
const SHORTEST_PAUSE = 100;
const LONGEST_RETRY_PAUSE = 5_000;

/** A connection that has logged in. */
export interface Session {
  isReady(): boolean;
  isSubscriber(): boolean;
  logIn(login: Login): Promise<unknown>;
  close(): void;
}

export function authArguments({ username, password }: Login, defaultUser?: string): string[] {
  const user = username ?? defaultUser;
  return user ? [user, password] : [password];
}

/** Logs connections in again before their passwords expire. */
export class Authenticator {
  /** The open connections, and what each last logged in with. */
  private readonly logins = new Map<Session, Login>();
  private readonly renewal: BackgroundTimer;
  private failures = 0;
  private closed = false;

  private constructor(
    readonly source: LoginSource,
    private readonly timers: Timers,
    private readonly onError: (error: Error) => void,
  ) {
    this.renewal = new BackgroundTimer(timers.clock, () => void this.renew());
  }

  static of(options: DriverOptions, onError: (error: Error) => void): Authenticator | undefined {
    const { credentials, responseTimeout, timers } = options;
    if (credentials === undefined) return undefined;
    const source = new LoginSource(credentials, responseTimeout * TIMEOUT_SHARE, timers.clock);
    return new Authenticator(source, timers, onError);
  }

  keep(session: Session, login: Login): void {
    this.logins.set(session, login);
    this.renewBefore(login);
  }

  forget(session: Session): void {
    this.logins.delete(session);
  }

  close(): void {
    this.closed = true;
    this.renewal.close();
    this.source.close();
  }

  private renewBefore({ expiresAt }: Login): void {
    const left = expiresAt - Date.now();
    // A function that caches may keep giving an expired password, so back off in that case.
    this.renewIn(left > 0 ? left * LIFE_USED : this.nextRetryPause());
  }

  private nextRetryPause(): number {
    return this.timers.backOff(this.failures++, 2 * SHORTEST_PAUSE, LONGEST_RETRY_PAUSE);
  }

  private renewIn(delay: number): void {
    if (delay === Infinity) return;
    this.renewal.within(Math.min(Math.max(delay, SHORTEST_PAUSE), LONGEST_TIMER));
  }

  private async renew(): Promise<void> {
    if (this.logins.size === 0) return;
    try {
      const login = await this.source.ask();
      this.renewBefore(login);
      await Promise.all([...this.logins.keys()].map((session) => this.logInAgain(session, login)));
      if (login.expiresAt > Date.now()) this.failures = 0;
    } catch (error) {
      if (this.closed) return;
      this.renewIn(this.nextRetryPause());
      this.onError(error as Error);
    }
  }

  private async logInAgain(session: Session, login: Login): Promise<void> {
    if (this.logins.get(session)?.password === login.password) return;
    // A subscriber may not send AUTH, so close it. Its owner reconnects with the new password.
    if (session.isSubscriber()) return session.close();
    if (!session.isReady()) return this.renewIn(this.nextRetryPause());
    await session.logIn(login);
    if (this.logins.has(session)) this.logins.set(session, login);
  }
}
