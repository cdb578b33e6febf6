// How each primitive is stored, from docs/data-format.md and apart from the product's own reading.
import type { Store } from '../redis/store.js';

/** Owners, each with the epoch millisecond from which it has nothing. */
type Owners = [owner: string, endsAt: number][];

export interface Format {
  ownersIn(store: Store, name: string): Owners;
  /** How much of it is free, if the owners alone do not say. */
  room?(store: Store, name: string): number;
  /** The owners in Redis that a hold's `owner` stands for, if not just itself. */
  split?(owner: string): string[];
}

const endOf = (store: Store, key: string): number => (store.entry(key)?.expiresAt ?? -Infinity) + 1;
const countIn = (store: Store, key: string): number => Number(store.read(key, 'string') ?? 0);

export const LOCK: Format = {
  ownersIn: (store, name) =>
    [...(store.read(name, 'hash')?.keys() ?? [])].map((owner) => [owner, endOf(store, name)]),
};

export const READ_WRITE: Format = {
  ownersIn: (store, name) =>
    LOCK.ownersIn(store, name).flatMap(([field, lockEnd]): Owners => {
      if (field === 'mode') return [];
      const ownEnd = field.endsWith(':write')
        ? Number(store.read(`leasehold_write_lease:{${name}}`, 'hash')?.get(field) ?? Infinity) + 1
        : endOf(store, `{${name}}:${field}:rwlock_timeout:1`);
      return [[field.replace(/:write$/, ''), Math.min(lockEnd, ownEnd)]];
    }),
};

export const PERMITS: Format = {
  ownersIn: (store, name) =>
    [...(store.read(`{${name}}:timeout`, 'zset') ?? [])].map(([id, expiry]) => [
      Buffer.from(id, 'latin1').toString('hex'),
      expiry,
    ]),
  room: (store, name) =>
    countIn(store, name) +
    PERMITS.ownersIn(store, name).filter(([, end]) => end <= store.now).length,
  split: (owner) => owner.match(/.{32}/g) ?? [],
};

export const TOKEN: Format = {
  ownersIn(store, name) {
    const token = store.read(name, 'string');
    return token === undefined ? [] : [[token, endOf(store, name)]];
  },
};

export const SEMAPHORE: Format = { ownersIn: () => [], room: countIn };

export const LATCH: Format = {
  ownersIn: () => [],
  room: (store, name) => (countIn(store, name) > 0 ? 0 : 1),
};

/** A key of the application's, which somebody takes for a lock. */
export const OTHER_DATA: Format = { ownersIn: () => [], room: () => 0 };
