import type { Clock, Cover } from '@leasehold/watchdog';
import { LeaseholdError } from '../api/errors.js';
import type { Credentials } from '../api/settings.js';
import { detach } from '../context/context.js';
import type { Events } from '../context/events.js';
import { runNeutral } from '../context/neutral.js';
import type { Threads, WorkerPort } from '../driver.js';
import type { HeldLease } from '../engine/hold/held-lease.js';
import type { Leasable } from '../engine/hold/leasable.js';
import type { StandIn } from '../engine/hold/stand-in.js';
import { type Identity, readClock } from '../inspection/script.js';
import type { Settings } from '../options/settings.js';
import type { Script } from '../protocol/script.js';
import type { Transport } from '../transport/transport.js';
import { Chore } from '../util/chore.js';
import { quote } from '../util/quote.js';
import type { Timers } from '../util/timers.js';
import type { FromWorker, ToWorker } from './messages.js';
import { SharedState } from './shared-state.js';

const PULSE_INTERVAL = 50;
// On top of one request's timeout: a thread can be slow to start on a busy machine.
const START_UP_TIME = 5_000;
const RESTART_PAUSE = 2_000;

export interface StandInParts {
  readonly threads: Threads;
  readonly transport: Transport;
  readonly settings: Settings;
  readonly client: Identity;
  readonly timers: Timers;
  readonly events: Events;
}

interface Covered {
  readonly lease: HeldLease;
  readonly maxStall: number;
  readonly state: SharedState;
}

/** The main thread's side of the worker that renews under `maxStall`. */
export class WorkerStandIn implements StandIn {
  wasEverReady = false;
  private isConnected = false;
  private route: string | undefined;
  private credentials: Settings['credentials'];
  private worker: WorkerPort | undefined;
  private starting: Promise<LeaseholdError | undefined> | undefined;
  private onStarted: ((error?: LeaseholdError) => void) | undefined;
  private readonly scriptsSent = new Set<Script>();
  private readonly covered = new Map<number, Covered>();
  private coverCount = 0;
  private readonly clock: Clock;
  private pulse: SharedState | undefined;
  private readonly pulsing: Chore;
  private readonly restarting: Chore;
  private stopped: Promise<void> | undefined;

  constructor(private readonly parts: StandInParts) {
    this.clock = parts.timers.clock;
    this.pulsing = new Chore(this.clock, () => this.beat());
    this.restarting = new Chore(this.clock, () => this.restart());
  }

  get isReady(): boolean {
    return this.isConnected && this.route === this.parts.transport.connection.driver.route;
  }

  async start(primitive: Leasable): Promise<void> {
    const { name } = primitive;
    if (this.isConnected && !this.isReady) this.forgetWorker();
    const { key } = primitive.witness('');
    const error = await (this.starting ??= detach(() => this.connect(name, key)));
    if (error === undefined) return;
    const message = `maxStall needs a worker thread with a connection of its own. ${error.message}`;
    throw new LeaseholdError(error.code, message, name);
  }

  cover(lease: HeldLease, maxStall: number): Cover {
    const { clock, covered } = this;
    const id = ++this.coverCount;
    const state = new SharedState(this.parts.threads.clock);
    covered.set(id, { lease, maxStall, state });
    this.beat();
    if (this.isConnected) this.postJob(id);
    else this.restarting.within(0);
    return {
      get renewedAt() {
        // In this order, a pause between the two makes the renewal seem older.
        return clock.leaseNow() - state.age;
      },
      get isGone() {
        return state.isFlagged;
      },
      end: () => {
        covered.delete(id);
        if (this.isConnected) this.post({ type: 'end', id });
        if (covered.size === 0) this.pulsing.cancel();
      },
    };
  }

  async close(): Promise<void> {
    this.pulsing.close();
    this.restarting.close();
    this.forgetWorker(new LeaseholdError('CLIENT_CLOSED', 'The client is closed.'));
    await this.stopped;
  }

  private async connect(name: string, key: string): Promise<LeaseholdError | undefined> {
    const { timers, settings, transport } = this.parts;
    const patience = settings.responseTimeout + START_UP_TIME;
    const limit = timers.unlessAnswered(patience, () => {
      const message = `It did not reach ${transport.connection.address} within ${patience} ms.`;
      this.onStarted?.(new LeaseholdError('REDIS_UNAVAILABLE', message));
    });
    const error = await new Promise<LeaseholdError | undefined>((resolve) => {
      this.onStarted = resolve;
      // Only once this thread has reached Redis is it known where that is.
      transport.send(readClock(key, name), (result) => {
        if (this.onStarted !== resolve) return;
        const failure = result instanceof LeaseholdError ? result : this.tryToSpawn(name, key);
        if (failure !== undefined) resolve(failure);
      });
    });
    timers.cancel(limit);
    this.starting = this.onStarted = undefined;
    return error;
  }

  private tryToSpawn(name: string, key: string): LeaseholdError | undefined {
    try {
      if (this.worker === undefined) this.spawn();
      return void this.post({ type: 'connect', name, key });
    } catch (error) {
      return new LeaseholdError('INVALID_ARGUMENT', `It cannot start: ${(error as Error).message}`);
    }
  }

  private spawn(): void {
    const { threads, transport, client } = this.parts;
    const { driver, cluster } = transport.connection;
    const directions = driver.describe?.(cluster?.nodes ?? []);
    const { credentials = directions?.credentials, ...settings } = this.parts.settings;
    this.credentials = credentials;
    this.route = driver.route;
    const worker = threads.start(directions?.data, {
      onMessage: (message) => worker === this.worker && this.receive(message as FromWorker),
      onExit: (why) => worker === this.worker && this.onDied(why),
    });
    this.worker = worker;
    const pulse = (this.pulse ??= new SharedState(threads.clock)).buffer;
    this.post({ type: 'setUp', client, settings, hasCredentials: !!credentials, pulse });
  }

  private receive(message: FromWorker): void {
    if (message.type === 'login') return void this.fetchLogin();
    if (message.type === 'refused')
      return this.isConnected ? this.onDied(message.message) : undefined;
    if (message.type === 'unreachable') {
      // The next one gets the client's options as they are by then.
      return this.forgetWorker(new LeaseholdError(message.code, message.message));
    }
    // Holds that an earlier worker covered.
    if (!this.isConnected) for (const id of this.covered.keys()) this.postJob(id);
    this.isConnected = this.wasEverReady = true;
    this.onStarted?.();
  }

  private async fetchLogin(): Promise<void> {
    try {
      const given = await runNeutral(this.credentials as () => Promise<Credentials>);
      const { username, password, expiresAt } = Object(given) as Credentials;
      this.post({ type: 'login', login: { username, password, expiresAt }, failure: '' });
    } catch (error) {
      const failure = (error instanceof Error && error.message) || 'something that is no Error';
      this.post({ type: 'login', login: undefined, failure });
    }
  }

  private onDied(why: string): void {
    const { events } = this.parts;
    const wasReady = this.isConnected;
    this.forgetWorker(new LeaseholdError('REDIS_UNAVAILABLE', `It ended: ${quote(why)}.`));
    if (!wasReady) return;
    this.restarting.within(0);
    const error = new Error(
      `The worker thread for maxStall ended: ${quote(why)}. Holds are still renewed, but not ` +
        'while the event loop is blocked, until another has started.',
    );
    if (events.wants('error')) events.emit('error', error);
    else process.emitWarning(error.message, { code: 'LEASEHOLD_WORKER_ENDED' });
  }

  private restart(): void {
    const [first] = this.covered.values();
    if (first === undefined || this.isReady) return;
    this.start(first.lease.primitive).catch(() => this.restarting.within(RESTART_PAUSE));
  }

  private forgetWorker(error?: LeaseholdError): void {
    this.stopped = Promise.all([this.stopped, this.worker?.stop()]).then(() => undefined);
    this.worker = undefined;
    this.isConnected = false;
    this.scriptsSent.clear();
    this.onStarted?.(error);
  }

  private postJob(id: number): void {
    const { clock, parts } = this;
    const { lease, maxStall, state } = this.covered.get(id) as Covered;
    const term = parts.settings.watchdogTimeout;
    const { script, action, name, keys, args } = lease.primitive.renew(lease.owner, term);
    if (!this.scriptsSent.has(script)) {
      this.scriptsSent.add(script);
      this.post({ type: 'script', id: script.id, parts: script.parts });
    }
    const postedAt = new SharedState(parts.threads.clock);
    postedAt.moment()();
    const now = clock.leaseNow();
    const job = {
      id,
      state: state.buffer,
      postedAt: postedAt.buffer,
      maxStall,
      renewIn: Math.min(lease.renewAt - now, term / 3),
      endIn: lease.limit - now,
      renewal: { script: script.id, action, name, keys: keys.map(String), args: args.map(String) },
      holder: lease.primitive.kind === 'permit' ? undefined : lease.holderAt(clock.now()),
    };
    this.post({ type: 'cover', job });
  }

  private beat(): void {
    this.pulse?.moment()();
    if (this.isConnected && !this.isReady) this.restarting.within(0);
    this.pulsing.within(PULSE_INTERVAL);
  }

  private post(message: ToWorker): void {
    this.worker?.post(message);
  }
}
