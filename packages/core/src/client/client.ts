import type { ClientEvents } from '../api/events.js';
import type { FencedLock, Lock, Lockable, LockKindOptions } from '../api/locks.js';
import type { ClientStats } from '../api/stats.js';
import type { ClientOptions, CloseOptions } from './options.js';
import { type LeaderElection, LockElection } from '../groups/leader-election.js';
import { createMultiLock } from '../groups/multi-lock.js';
import { createRedLock } from '../groups/red-lock.js';
import { detach, runAsNewThread } from '../context/context.js';
import { EVENT_NAMES } from '../context/events.js';
import type { Runtime } from '../redis/driver.js';
import { runtimeFor } from '../redis/drivers/select.js';
import { inspectLock } from '../inspection/inspect.js';
import { listLocks } from '../inspection/list.js';
import type { InspectionParts } from '../inspection/script.js';
import { statsOf } from '../inspection/stats.js';
import type { LockInfo } from '../inspection/types.js';
import {
  checkFlag,
  checkFunction,
  checkOptions,
  checkTime,
  mustBe,
} from '../api/options/checks.js';
import { checkSettings } from '../api/options/settings.js';
import {
  checkNoSurplus,
  isFromArrayMethod,
  rejectSurplus,
  throwOnSurplus,
  warnOfSurplus,
} from '../api/options/surplus.js';
import { type CountDownLatch, Latch } from '../primitives/latch/latch.js';
import { createLock } from '../primitives/mutex/create-lock.js';
import { ExpirableSemaphore } from '../primitives/permits/expirable-semaphore.js';
import { LocalPermits } from '../primitives/permits/local-permits.js';
import type {
  PermitExpirableSemaphore,
  PermitSemaphoreOptions,
} from '../primitives/permits/types.js';
import {
  createReadWriteLock,
  type ReadWriteLock,
} from '../primitives/read-write-lock/read-write-lock.js';
import {
  CountingSemaphore,
  type Semaphore,
  type SemaphoreKindOptions,
} from '../primitives/semaphore/semaphore.js';
import { Flight } from '../primitives/single-flight/single-flight.js';
import type { SingleFlight } from '../primitives/single-flight/types.js';
import { StringKeyLock } from '../primitives/token-lock/token-lock.js';
import type { TokenLock, TokenLockKindOptions } from '../primitives/token-lock/types.js';
import { ofFirstCopy } from '../util/copies.js';
import { wire } from './wiring.js';

/** The source of locks on one Redis. Make one per process with {@link createClient}. */
export class Client {
  /** The UUID that starts every owner this client writes to Redis. */
  readonly id: string;
  readonly #parts: ReturnType<typeof wire>;
  #permits: LocalPermits | undefined;
  #closed: Promise<void> | undefined;

  constructor(options?: ClientOptions);
  /** @internal */
  constructor(options: ClientOptions | undefined, runtime: Runtime);
  constructor(options?: ClientOptions, runtime?: Runtime) {
    const settings = checkSettings(options);
    this.#parts = detach(() => wire(settings, runtime ?? runtimeFor(options?.redis)));
    this.id = this.#parts.names.clientId;
  }

  /** @internal For `leasehold top`, which reads more than `inspect` gives. */
  static partsOf(client: Client): InspectionParts {
    return client.#parts;
  }

  /** A lock that numbers its holders. */
  getLock(name: string, options: LockKindOptions & { fenced: true }): FencedLock;
  /** A reentrant lock, unless the options say otherwise. */
  getLock(name: string, options?: LockKindOptions): Lock;
  getLock(name: string, options?: LockKindOptions): Lock {
    return createLock(this.#parts, name, options);
  }

  /** Short for `getLock(name, { fair: true })`. */
  getFairLock(name: string, options: Omit<LockKindOptions, 'fair'> & { fenced: true }): FencedLock;
  /** Short for `getLock(name, { fair: true })`. */
  getFairLock(name: string, options?: Omit<LockKindOptions, 'fair'>): Lock;
  getFairLock(name: string, options?: Omit<LockKindOptions, 'fair'>): Lock {
    return createLock(this.#parts, name, options, { fair: true });
  }

  /** A pair of locks: any number of readers, or one writer. */
  getReadWriteLock(name: string): ReadWriteLock {
    return createReadWriteLock(this.#parts, name);
  }

  /** Short for `getLock(name, { fenced: true })`. */
  getFencedLock(name: string, options?: Omit<LockKindOptions, 'fenced'>): FencedLock {
    return createLock(this.#parts, name, options, { fenced: true }) as FencedLock;
  }

  /** Short for `getLock(name, { reentrant: false })`. */
  getNonReentrantLock(name: string, options?: Omit<LockKindOptions, 'reentrant'>): Lock {
    return createLock(this.#parts, name, options, { reentrant: false });
  }

  /** A lock whose waiters back off and never subscribe, for servers without pub/sub. */
  getSpinLock(name: string, options?: Omit<LockKindOptions, 'fair'>): Lock {
    return createLock(this.#parts, name, options, { spins: true });
  }

  /** A lock over all of `locks` or none. They may come from any clients. */
  getMultiLock(...locks: (Lockable | TokenLock)[]): Lockable {
    return createMultiLock(this.#parts.holds, locks);
  }

  /** A lock over a majority of `locks`, each from a client of a different, independent server. */
  getRedLock(...locks: (Lock | TokenLock)[]): Lockable {
    return createRedLock(this.#parts.holds, locks);
  }

  /** An election that keeps one process at a time running as leader. */
  getLeaderElection(name: string): LeaderElection {
    return new LockElection(this.#parts, name);
  }

  /** Work that one caller does, and whose result goes to all who ask meanwhile. */
  getSingleFlight(name: string): SingleFlight {
    return new Flight(this.#parts, name);
  }

  /** A lock that excludes `SET NX PX` clients, and that a token can hold in place of a thread. */
  getTokenLock(name: string): TokenLock;
  /** The same, with `prefix: false` for a key that other code has named. */
  getTokenLock(name: string, options?: TokenLockKindOptions): TokenLock;
  getTokenLock(...args: [string, TokenLockKindOptions?]): TokenLock {
    const [name, options] = isFromArrayMethod(args) ? [args[0]] : args;
    return new StringKeyLock(this.#parts, name, options);
  }

  /** A counter of permits. They have no owner and no lease, so a crash does not give one back. */
  getSemaphore(name: string): Semaphore;
  /** The same, with `fair` for strict order. */
  getSemaphore(name: string, options?: SemaphoreKindOptions): Semaphore;
  getSemaphore(...args: [string, SemaphoreKindOptions?]): Semaphore {
    const [name, options] = isFromArrayMethod(args) ? [args[0]] : args;
    return new CountingSemaphore(this.#parts.waits, name, options);
  }

  /** A semaphore whose permits have ids and leases, so that a crash gives them back. */
  getPermitExpirableSemaphore(name: string): PermitExpirableSemaphore;
  /** The same with a declared size: it needs no set-up, and leaves nothing in Redis once idle. */
  getPermitExpirableSemaphore(
    name: string,
    options?: PermitSemaphoreOptions,
  ): PermitExpirableSemaphore;
  getPermitExpirableSemaphore(
    ...args: [string, PermitSemaphoreOptions?]
  ): PermitExpirableSemaphore {
    const [name, options] = isFromArrayMethod(args) ? [args[0]] : args;
    const local = (this.#permits ??= new LocalPermits(this.#parts.events));
    // The overloads tie each result to its arguments, which one signature cannot express.
    return new ExpirableSemaphore(this.#parts, local, name, options) as PermitExpirableSemaphore;
  }

  /** A count that any number of processes can wait on to reach zero. */
  getCountDownLatch(name: string): CountDownLatch {
    return new Latch(this.#parts.waits, name);
  }

  /** Runs `fn` as a new thread that inherits no hold, and in which any code can unlock by name. */
  thread<T>(fn: () => T): T {
    checkFunction(fn, 'fn');
    return runAsNewThread(fn);
  }

  /** Who holds a name, for how long, and who waits for it. It sees Java's locks too. */
  inspect(name: string): Promise<LockInfo> {
    return inspectLock(this.#parts, name);
  }

  /** Streams the held locks whose names match a glob, from every node. The default is all. */
  list(pattern?: string): AsyncIterable<LockInfo> {
    return listLocks(this.#parts, pattern);
  }

  /** What this client holds and waits for now. It asks Redis nothing. */
  stats(): ClientStats {
    return statsOf(this.#parts.holds);
  }

  /**
   * Adds a listener. It runs outside every hold and, but for `acquiring`, outside every
   * `AsyncLocalStorage` store. If it throws, that becomes an `error` event.
   */
  on<Name extends keyof ClientEvents>(event: Name, listener: ClientEvents[Name]): this {
    return this.#listen(event, listener, false);
  }

  /** Adds a listener for the next such event only. */
  once<Name extends keyof ClientEvents>(event: Name, listener: ClientEvents[Name]): this {
    return this.#listen(event, listener, true);
  }

  /** Removes a listener. */
  off<Name extends keyof ClientEvents>(event: Name, listener: ClientEvents[Name]): this {
    this.#parts.events.remove(event, listener);
    return this;
  }

  /**
   * Rejects all calls but those of holders, lets them finish for up to `drain`, then aborts those
   * that remain. Leaves no timer or socket. A second call waits for the first.
   */
  async close(options?: CloseOptions): Promise<void> {
    const given = checkOptions(options, ['drain', 'release']);
    const drain = checkTime(given.drain, 'drain');
    const release = checkFlag(given.release, 'release') ?? false;
    if (this.#closed !== undefined) return this.#closed;
    // Set `#closed` first, because shutting down runs listeners, which may call `close()` too.
    let finish!: (shutdown: Promise<void>) => void;
    this.#closed = new Promise((resolve) => (finish = resolve));
    finish(detach(() => this.#parts.shutDown(drain, release)));
    return this.#closed;
  }

  #listen(event: keyof ClientEvents, listener: (event: never) => unknown, once: boolean): this {
    if (!EVENT_NAMES.includes(event)) mustBe('event', `one of ${EVENT_NAMES.join(', ')}`, event);
    checkFunction(listener, 'listener');
    this.#parts.events.add(event, listener, once);
    return this;
  }
}

throwOnSurplus(Client, {
  getLock: 2,
  getFairLock: 2,
  getFencedLock: 2,
  getNonReentrantLock: 2,
  getSpinLock: 2,
  getReadWriteLock: 1,
  getLeaderElection: 1,
  getSingleFlight: 1,
  getTokenLock: 2,
  getSemaphore: 2,
  getPermitExpirableSemaphore: 2,
  getCountDownLatch: 1,
  thread: 1,
  list: 1,
  on: 2,
  once: 2,
  off: 2,
});
rejectSurplus(Client, { inspect: 1 });
warnOfSurplus(Client, { close: 1, stats: 0 });

const FirstClient = ofFirstCopy('Client', Client);

/** Creates a client. It connects when it is first used. */
export function createClient(options?: ClientOptions): Client;
export function createClient(...args: [ClientOptions?]): Client {
  checkNoSurplus('createClient()', args, 1);
  const [options] = args;
  return new FirstClient(options);
}
