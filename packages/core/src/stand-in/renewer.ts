import { type Clock, Lease, type Renewal, Watchdog } from '@leasehold/watchdog';
import { LeaseholdError } from '../api/errors.js';
import type { Credentials } from '../api/settings.js';
import type { Runtime, SharedClock } from '../driver.js';
import { meansGone } from '../engine/hold/leasable.js';
import { RECORD_MARGIN, recordHolds, REFRESH_INTERVAL } from '../inspection/hold-records.js';
import { type Identity, readClock } from '../inspection/script.js';
import { stillHeld } from '../primitives/shared/results.js';
import { Operation } from '../protocol/operation.js';
import { Script } from '../protocol/script.js';
import { Connection } from '../transport/connection.js';
import { Transport } from '../transport/transport.js';
import { Chore } from '../util/chore.js';
import { Timers } from '../util/timers.js';
import type { FromWorker, Job, ToWorker } from './messages.js';
import { SharedState } from './shared-state.js';

// With no pulse for this long, the main thread is taken to be blocked.
const STALL = 150;
const FIRST_RECORD = 850;

/** What the covered leases of one client share. */
interface Post {
  readonly client: Identity;
  readonly transport: Transport;
  readonly clock: Clock;
  readonly sharedClock: SharedClock;
  readonly pulse: SharedState;
  readonly onFailure: (error: Error) => void;
}

class CoveredLease extends Lease {
  readonly recording: Chore;
  readonly postedAt: number;
  private readonly state: SharedState;

  constructor(
    private readonly post: Post,
    private readonly job: Job,
    private readonly script: Script,
  ) {
    super();
    const { clock, sharedClock } = post;
    this.state = new SharedState(sharedClock, job.state);
    this.postedAt = clock.leaseNow() - new SharedState(sharedClock, job.postedAt).age;
    this.recording = new Chore(clock, () => this.record());
    if (job.holder) this.recording.within(Math.max(FIRST_RECORD - this.age, 0));
    // The main thread decides when it is lost. It may be renewing while this one cannot.
    this.deadline = Infinity;
    this.limit = this.postedAt + job.endIn;
  }

  renew(term: number, timeout: number, report: (renewal: Renewal) => void): void {
    const { transport, pulse } = this.post;
    const { maxStall, renewal } = this.job;
    // The loop may yet come back in time.
    if (pulse.age > maxStall) return report({ outcome: 'failed', error: undefined });
    const { action, name, keys, args } = renewal;
    const operation = new Operation(this.script, action, name, keys, args).giving(stillHeld);
    const stamp = this.state.moment();
    transport.sendRenewal(operation.replicated(), timeout, (result, { sentAt }) => {
      if (result === false || (result !== true && meansGone(result))) report({ outcome: 'gone' });
      else if (result !== true) {
        this.post.onFailure(result);
        report({ outcome: 'failed', error: result });
      } else {
        stamp();
        report({ outcome: 'renewed', sentAt });
      }
    });
  }

  onLost({ reason }: { reason: string }): void {
    if (reason === 'gone') this.state.flag();
    this.recording.close();
  }

  private get age(): number {
    return (this.job.holder?.age ?? 0) + this.post.clock.leaseNow() - this.postedAt;
  }

  /** A wedged holder is the very one that people ask about. */
  private record(): void {
    const { transport, client, pulse } = this.post;
    const { holder, maxStall } = this.job;
    const needsHelp = pulse.age > STALL && pulse.age <= maxStall;
    this.recording.within(needsHelp ? REFRESH_INTERVAL : REFRESH_INTERVAL / 20);
    if (!needsHelp || holder === undefined) return;
    const holders = [{ ...holder, age: this.age }];
    transport.cleanUp(recordHolds(client, holders, this.term + RECORD_MARGIN), 0);
  }
}

/** The worker thread's side: a transport and a watchdog of its own, for leases that it is told of. */
export class Renewer {
  private readonly post: Post;
  private readonly watchdog: Watchdog<CoveredLease>;
  private readonly scripts = new Map<number, Script>();
  private readonly leases = new Map<number, CoveredLease>();
  private lastLogin: Credentials | undefined;
  private onLogin: ((failure: string) => void) | undefined;

  constructor(
    { client, settings, hasCredentials, pulse }: ToWorker & { type: 'setUp' },
    { clock, random, openDriver }: Runtime,
    sharedClock: SharedClock,
    private readonly send: (message: FromWorker) => void,
  ) {
    const timers = new Timers(clock, random);
    // The main thread's connection tells of an outage. A password that it has since changed is news.
    const onFailure = ({ message }: Error): void => {
      if (!hasCredentials && /WRONGPASS|NOAUTH/.test(message)) send({ type: 'refused', message });
    };
    const driver = openDriver({
      connectionName: client.connectionName,
      responseTimeout: settings.responseTimeout,
      credentials: hasCredentials ? () => this.askForLogin() : undefined,
      timers,
      report: onFailure,
    });
    const connection = new Connection(driver, settings, timers);
    const transport = new Transport(connection, `${client.id}:w`, settings.watchdogTimeout);
    this.post = {
      client,
      transport,
      onFailure,
      clock,
      sharedClock,
      pulse: new SharedState(sharedClock, pulse),
    };
    this.watchdog = new Watchdog({ duration: settings.watchdogTimeout, clock });
  }

  receive(message: ToWorker): void {
    if (message.type === 'connect') this.connect(message.name, message.key);
    else if (message.type === 'script') this.scripts.set(message.id, Script.from(message.parts));
    else if (message.type === 'cover') this.cover(message.job);
    else if (message.type === 'end') this.end(message.id);
    else if (message.type === 'login') {
      this.lastLogin = message.login ?? this.lastLogin;
      this.onLogin?.(message.failure);
    }
  }

  private connect(name: string, key: string): void {
    this.post.transport.send(readClock(key, name), (result) => {
      if (!(result instanceof LeaseholdError)) this.send({ type: 'connected' });
      else this.send({ type: 'unreachable', code: result.code, message: result.message });
    });
  }

  private cover(job: Job): void {
    const { watchdog } = this;
    const lease = new CoveredLease(this.post, job, this.scripts.get(job.renewal.script) as Script);
    this.leases.set(job.id, lease);
    const lastRenewal = lease.postedAt + job.renewIn - watchdog.duration / 3;
    watchdog.watch(lease, lastRenewal, watchdog.duration, true);
  }

  private end(id: number): void {
    const lease = this.leases.get(id) as CoveredLease;
    this.leases.delete(id);
    this.watchdog.forget(lease);
    lease.recording.close();
  }

  /** The user's function runs on the main thread. While that is blocked, its last answer must do. */
  private askForLogin(): Promise<Credentials> {
    const { clock, pulse } = this.post;
    return new Promise((resolve, reject) => {
      const looking = new Chore(clock, () => {
        if (this.lastLogin && this.leases.size > 0 && pulse.age > STALL) this.onLogin?.('');
        else looking.within(STALL / 3);
      });
      this.onLogin?.('it was asked again');
      this.onLogin = (failure) => {
        looking.close();
        if (failure === '') resolve(this.lastLogin as Credentials);
        else reject(new Error(failure));
      };
      looking.within(0);
      this.send({ type: 'login' });
    });
  }
}
