import type { Clock, Cover } from '@leasehold/watchdog';
import { asFinal, LeaseholdError } from '../../api/errors.js';
import { detach } from '../../context/context.js';
import type { Events } from '../../context/events.js';
import type { Threads } from '../../redis/driver.js';
import type { HeldLease } from '../held-lease.js';
import type { StallGuard } from '../stall-guard.js';
import type { Identity } from '../records/script.js';
import type { Settings } from '../../api/options/settings.js';
import type { Script } from '../../redis/protocol/script.js';
import type { Connection } from '../../redis/transport/connection.js';
import { BackgroundTimer } from '../../util/background-timer.js';
import { quote } from '../../util/quote.js';
import { HoldTable } from './hold-table.js';
import type { ClientMessage } from './messages.js';
import { beatInterval, Heartbeat } from './heartbeat.js';
import { type HostedClient, type WorkerFault, WorkerHost } from './worker-host.js';

// Passwords are fetched ahead of need, since the worker logs in only when the main thread is
// blocked. Tokens that do not say when they expire, such as IAM's, last a quarter of an hour.
const LOGIN_REFRESH_INTERVAL = 60_000;

// Waking the worker delays a holder's start, so the heartbeat runs this many beats past the last
// hold.
const IDLE_BEATS = 10;

const NO_SHARED_MEMORY: WorkerFault = {
  code: 'INVALID_ARGUMENT',
  reason: 'this runtime has no SharedArrayBuffer.',
};

export interface ThreadGuardParts {
  readonly threads: Threads;
  readonly connection: Connection;
  readonly settings: Settings;
  readonly client: Identity;
  readonly events: Events;
}

/**
 * Keeps the worker supplied with all that it needs to renew one client's holds, since the main
 * thread can tell it nothing once it is blocked.
 */
export class ThreadGuard implements StallGuard, HostedClient {
  readonly maxStall: number | undefined;
  private readonly clock: Clock;
  private readonly host: WorkerHost;
  private readonly table: HoldTable;
  /** Absent where there is no shared memory. */
  private readonly heartbeat: Heartbeat | undefined;
  private readonly beating: BackgroundTimer;
  private readonly refreshingLogin: BackgroundTimer;
  private isBeating = false;
  private idleBeats = 0;
  private isClosed = false;
  /** The scripts that the worker has been sent, by id. */
  private readonly scripts: Script[] = [];
  /** The socket and route for which the worker was last sent directions. */
  private socket: unknown;
  private route: string | undefined;
  private directionsFault: WorkerFault | undefined;

  constructor(private readonly parts: ThreadGuardParts) {
    const { threads, connection, settings, client } = parts;
    const { clock } = connection.timers;
    this.clock = clock;
    this.maxStall = settings.maxStall;
    this.host = WorkerHost.of(threads, clock);
    this.table = new HoldTable(clock, threads.clock, (memory) =>
      this.post({ type: 'segment', ...memory }),
    );
    this.heartbeat =
      typeof SharedArrayBuffer === 'function' ? new Heartbeat(threads.clock) : undefined;
    this.beating = new BackgroundTimer(clock, () => this.onBeatDue());
    this.refreshingLogin = ThreadGuard.loginTimer(clock, new WeakRef(this));
    // Start now, since the first hold may come long after connecting, and may block at once.
    if (connection.driver.logins !== undefined) this.refreshingLogin.within(LOGIN_REFRESH_INTERVAL);
    // Start now, because that takes the main thread a few milliseconds that no call should pay.
    if (this.heartbeat !== undefined && this.maxStall !== 0) this.host.start();
    this.host.add(client.id, this);
    this.join();
  }

  /** The timer repeats for ever, so it must not keep a dropped client from being collected. */
  private static loginTimer(clock: Clock, guard: WeakRef<ThreadGuard>): BackgroundTimer {
    return new BackgroundTimer(clock, () => void guard.deref()?.refreshLogin());
  }

  refusal(name: string): LeaseholdError | undefined {
    // The call will fail as closed anyway, and nobody would stop a worker that it started.
    if (this.isClosed) return undefined;
    if (this.heartbeat !== undefined) this.prepare();
    const { fault } = this;
    if (fault === undefined) return undefined;
    const message = `maxStall needs the watchdog's worker thread, but ${fault.reason}`;
    return asFinal(new LeaseholdError(fault.code, message, name));
  }

  cover(lease: HeldLease, maxStall: number): Cover | undefined {
    const { heartbeat, parts } = this;
    if (heartbeat === undefined) return void this.host.warn(NO_SHARED_MEMORY);
    this.idleBeats = 0;
    // The holder may block at once, so update the worker now rather than at the next beat.
    if (!this.isBeating || this.socket !== parts.connection.driver.socket) this.beat();
    else if (maxStall !== Infinity) heartbeat.beat(this.clock);
    // Until a relay's swap has run, Redis has the lock in a predecessor's name.
    const holders = lease.relay?.holders ?? lease.owner;
    const renewal = lease.primitive.renew(holders, parts.settings.watchdogTimeout);
    const { script } = renewal;
    if (this.scripts[script.id] === undefined) this.postScript(script);
    return this.table.add(lease, renewal, maxStall);
  }

  close(): Promise<void> {
    this.isClosed = true;
    this.beating.close();
    this.refreshingLogin.close();
    this.heartbeat?.stop();
    return this.host.remove(this.parts.client.id);
  }

  onWorkerStarted(): void {
    this.join();
    if (this.route !== undefined) this.sendDirections();
    if (this.isBeating) this.post({ type: 'wake' });
  }

  onWorkerDied(why: string): void {
    this.report(`ended: ${quote(why)}. Another is taking over.`, 'LEASEHOLD_WORKER_ENDED');
  }

  onRenewalFailure(message: string): void {
    const what = `failed to renew a hold while the event loop was blocked. ${message}`;
    this.report(what, 'LEASEHOLD_WORKER_FAILED');
  }

  private get fault(): WorkerFault | undefined {
    if (this.heartbeat === undefined) return NO_SHARED_MEMORY;
    return this.host.fault ?? this.directionsFault;
  }

  private beat(): void {
    const { host, heartbeat } = this;
    this.prepare();
    heartbeat?.beat(this.clock);
    if (!this.isBeating) this.post({ type: 'wake' });
    this.isBeating = true;
    this.beating.within(beatInterval(this.parts.settings.watchdogTimeout));
    const { fault } = this;
    if (fault !== undefined) host.warn(fault);
  }

  private onBeatDue(): void {
    if (this.table.size > 0) this.idleBeats = 0;
    if (this.idleBeats++ < IDLE_BEATS) return this.beat();
    this.isBeating = false;
    this.heartbeat?.stop();
  }

  /** Makes sure that a worker runs, and that its directions to Redis are up to date. */
  private prepare(): void {
    const { driver } = this.parts.connection;
    this.host.start();
    if (this.socket !== driver.socket || this.route !== this.presentRoute()) this.sendDirections();
  }

  private presentRoute(): string {
    const { driver, cluster } = this.parts.connection;
    return `${driver.route} ${cluster?.nodes.join()}`;
  }

  private join(): void {
    const { client, settings } = this.parts;
    const heartbeat = this.heartbeat?.buffer;
    if (heartbeat === undefined) return;
    const plain = { ...settings, credentials: undefined };
    this.post({ type: 'join', client, settings: plain, heartbeat });
    this.scripts.forEach((script) => this.postScript(script));
    for (const memory of this.table.segments) this.post({ type: 'segment', ...memory });
  }

  private sendDirections(): void {
    const { driver, cluster } = this.parts.connection;
    this.socket = driver.socket;
    this.route = this.presentRoute();
    this.directionsFault = undefined;
    try {
      this.post({ type: 'directions', directions: driver.describe?.(cluster?.nodes ?? []) });
    } catch (error) {
      this.directionsFault = { code: 'INVALID_ARGUMENT', reason: (error as Error).message };
    }
  }

  private async refreshLogin(): Promise<void> {
    const { connection } = this.parts;
    this.refreshingLogin.within(LOGIN_REFRESH_INTERVAL);
    const isWanted = this.maxStall !== 0 || this.route !== undefined;
    if (!isWanted || !connection.everConnected || connection.hasEnded) return;
    const { logins } = connection.driver;
    if (!logins?.isOpenEnded) return;
    // On failure, keep the old password. A connection that needs a new one reports the error.
    await detach(() => logins.ask()).catch(() => undefined);
    if (this.isBeating && !this.isClosed) this.prepare();
  }

  private postScript(script: Script): void {
    this.scripts[script.id] = script;
    this.post({ type: 'script', id: script.id, parts: script.parts });
  }

  private post(message: ClientMessage): void {
    this.host.post({ ...message, clientId: this.parts.client.id });
  }

  private report(what: string, code: string): void {
    const { events } = this.parts;
    const message = `The watchdog's worker thread ${what}`;
    if (events.wants('error')) events.emit('error', new Error(message));
    else process.emitWarning(message, { code });
  }
}
