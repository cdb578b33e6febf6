import { CommandError } from './reply.js';

interface Values {
  string: string;
  hash: ReadonlyMap<string, string>;
  zset: ReadonlyMap<string, number>;
}

/** Never changed, so that copies of a store can share it. */
export interface Entry {
  readonly type: keyof Values;
  readonly value: Values[keyof Values];
  /** The last epoch millisecond in which it exists. */
  readonly expiresAt: number;
}

export type Change = readonly [key: string, entry: Entry | undefined, replaced?: Entry];

/** One server's keys. */
export class Store {
  private entries = new Map<string, Entry>();
  private changes: Change[] = [];

  /** `microseconds` gives the time since the epoch. */
  constructor(readonly microseconds: () => number) {}

  get now(): number {
    return Math.floor(this.microseconds() / 1_000);
  }

  entry(key: string): Entry | undefined {
    const entry = this.entries.get(key);
    return entry !== undefined && entry.expiresAt >= this.now ? entry : undefined;
  }

  read<Type extends keyof Values>(key: string, type: Type): Values[Type] | undefined {
    const entry = this.entry(key);
    if (entry === undefined || entry.type === type) return entry?.value as Values[Type] | undefined;
    throw new CommandError('WRONGTYPE Operation against a key holding the wrong kind of value');
  }

  /** Keeps the key's TTL. An empty collection is no key. */
  write<Type extends keyof Values>(key: string, type: Type, value: Values[Type]): void {
    const isEmpty = typeof value !== 'string' && value.size === 0;
    const expiresAt = this.entry(key)?.expiresAt ?? Infinity;
    this.put(key, isEmpty ? undefined : { type, value, expiresAt });
  }

  put(key: string, entry: Entry | undefined): void {
    this.changes.push([key, entry, this.entries.get(key)]);
    this.apply([[key, entry]]);
  }

  /** What has been written since the last call, for a replica to `apply`. */
  takeChanges(): Change[] {
    return this.changes.splice(0);
  }

  apply(changes: readonly Change[]): void {
    for (const [key, entry] of changes) {
      if (entry === undefined) this.entries.delete(key);
      else this.entries.set(key, entry);
    }
  }

  /** The states that it went through while it made its latest changes, from last to first. */
  *rewind(changes: readonly Change[]): Generator<Store> {
    const past = new Store(this.microseconds);
    past.copyFrom(this);
    for (const [key, , replaced] of changes.toReversed()) {
      past.apply([[key, replaced]]);
      yield past;
    }
  }

  copyFrom(other: Store): void {
    this.entries = new Map(other.entries);
  }
}
