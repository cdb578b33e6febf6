import type { LeaseholdError } from '../api/errors.js';
import type { ClientProcess } from '../api/events.js';
import { readClock } from '../lease/records/script.js';
import { Keys } from '../redis/protocol/keys.js';
import { Directory } from './directory.js';
import { lockKeys } from './lock-keys.js';
import { readLockState } from './lock-state.js';
import { type Order, readNominees } from './nominees.js';
import { type InspectionParts, isKeyForbidden } from './script.js';
import { TOP_KEY } from '../lease/records/top-record.js';
import type { LockInfo, LockOwner } from './types.js';
import { waiterRecords } from './wait-records.js';

// How many pages of SCAN a table may take. The first has more, as it may be the only one.
const FIRST_PAGES = 300;
const LATER_PAGES = 10;
const LONGEST_SCAN = 1_000;

/** One name in `leasehold top`. Times are milliseconds. */
export interface Activity {
  readonly name: string;
  readonly kind: LockInfo['kind'];
  readonly waiters: number;
  readonly oldestWait: number | null;
  readonly turnsPerSecond: number;
  readonly holders: number;
  /** This and the rest are of the oldest holder. */
  readonly holder: string | null;
  readonly process: ClientProcess | null;
  readonly note: string | null;
  readonly age: number | null;
}

const byWaiters = (a: Activity, b: Activity): number =>
  b.waiters - a.waiters || b.turnsPerSecond - a.turnsPerSecond;
const byAge = (a: Activity, b: Activity): number => (b.age ?? -1) - (a.age ?? -1);
const byName = (a: Activity, b: Activity): number => (a.name < b.name ? -1 : 1);
const ORDERS: Record<Order, typeof byAge> = {
  waiters: (a, b) => byWaiters(a, b) || byAge(a, b) || byName(a, b),
  age: (a, b) => byAge(a, b) || byWaiters(a, b) || byName(a, b),
};

const sumOf = (numbers: number[]): number => numbers.reduce((sum, each) => sum + each, 0);

function oldestOf(owners: readonly LockOwner[]): LockOwner | undefined {
  return owners.toSorted(
    (a, b) => (a.since ?? Number.MAX_VALUE) - (b.since ?? Number.MAX_VALUE),
  )[0];
}

/** A latch or a counted semaphore is not a lock, but it can have waiters. */
function ignoreOtherData(error: LeaseholdError): undefined {
  if (error.code !== 'KEY_CONFLICT') throw error;
}

/** An ACL may keep a name, or all records, from this user. */
function ignoreIfForbidden(error: LeaseholdError): undefined {
  if (!isKeyForbidden(error)) throw error;
}

/**
 * Finds the names that are most waited for or longest held. Clients nominate those, so the work does
 * not grow with the number of names. Rows that are left over go to whatever locks a SCAN comes upon,
 * such as Java's, a dead process's, and those that were only just taken.
 */
export class Survey {
  /** The keys from the SCAN that were still held at the last look. */
  private found = new Set<string>();
  private scan: AsyncGenerator<string[]> | undefined;
  private pages = FIRST_PAGES;
  /** Whether a SCAN has been through every key, so that an empty table means that nothing is held. */
  hasSeenAll = false;
  private directory: Directory;

  constructor(private readonly parts: InspectionParts) {
    this.directory = new Directory(parts.transport);
  }

  async take(order: Order, limit: number): Promise<Activity[]> {
    const { transport } = this.parts;
    this.directory = this.directory.afresh();
    // A user who may not have this key can read no other record either, and so needs no time.
    const now = (await transport.call(readClock(TOP_KEY)).catch(ignoreIfForbidden)) ?? 0;
    // Twice as many, since a nominee's figures are rough and its client may have died.
    const nominees =
      (await readNominees(transport, order, 2 * limit).catch(ignoreIfForbidden)) ?? [];
    const rows = await this.lookAt([...new Set([...nominees, ...this.found])], now);
    const isShort = rows.size < limit && transport.connection.takesServerCommands;
    const more = isShort ? await this.scanFor(limit - rows.size, rows) : [];
    for (const [key, row] of await this.lookAt(more, now)) rows.set(key, row);
    const shown = [...rows].sort(([, a], [, b]) => ORDERS[order](a, b)).slice(0, limit);
    this.found = new Set(shown.map(([key]) => key));
    return shown.map(([, row]) => row);
  }

  /** Goes on from where the last table's SCAN stopped. */
  private async scanFor(wanted: number, known: ReadonlyMap<string, unknown>): Promise<string[]> {
    const { timers } = this.parts.transport.connection;
    const [keys, end] = [new Set<string>(), timers.now() + LONGEST_SCAN];
    const scan = this.scan ?? lockKeys(this.parts, '*');
    // A scan that has failed cannot go on, so it is put back only after each page.
    for (let left = this.pages; left > 0 && keys.size < wanted && timers.now() < end; left--) {
      this.scan = undefined;
      const page = await scan.next().catch(ignoreIfNoScan);
      this.hasSeenAll ||= page?.done === true;
      if (page?.done !== false) break;
      this.scan = scan;
      for (const key of page.value) if (keys.size < wanted && !known.has(key)) keys.add(key);
    }
    this.pages = LATER_PAGES;
    return [...keys];
  }

  /** Leaves out the keys that are neither held nor waited for any more. */
  private async lookAt(keys: string[], now: number): Promise<Map<string, Activity>> {
    const rows = await Promise.all(
      keys.map((key) => this.activityOf(key, now).catch(ignoreIfForbidden)),
    );
    return new Map(keys.flatMap((key, at) => (rows[at] ? [[key, rows[at]] as const] : [])));
  }

  private async activityOf(key: string, now: number): Promise<Activity | undefined> {
    const { transport } = this.parts;
    const { connection } = transport;
    const { keyPrefix } = connection;
    const name = key.startsWith(keyPrefix) ? key.slice(keyPrefix.length) : key;
    const keys = new Keys('', key, connection);
    const [state, records = []] = await Promise.all([
      readLockState(transport, this.directory, name, keys, true).catch(ignoreOtherData),
      transport.call(waiterRecords.read(keys)).catch(ignoreIfForbidden),
    ]);
    const { kind = null, owners = [], queued = [] } = state ?? {};
    if (owners.length + queued.length + records.length === 0) return undefined;
    const starts = records
      .filter(({ count }) => count > 0)
      .map(({ postedAt, age }) => postedAt - age);
    const ageOf = (since: number): number => Math.max(now - since, 0);
    const holder = oldestOf(owners);
    return {
      name,
      kind,
      waiters: Math.max(sumOf(records.map(({ count }) => count)), queued.length),
      oldestWait: starts.length > 0 ? ageOf(Math.min(...starts)) : null,
      turnsPerSecond: Math.round(10 * sumOf(records.map(({ turns = 0 }) => turns))) / 10,
      holders: owners.length,
      holder: holder?.id ?? null,
      process: holder?.process ?? null,
      note: holder?.note ?? null,
      age: holder?.since ? ageOf(holder.since) : null,
    };
  }
}

/** The nominees are still worth showing to a user who may not SCAN. */
function ignoreIfNoScan(error: LeaseholdError): undefined {
  if (error.code !== 'REDIS_REFUSED') throw error;
}
