// Compiled by result-type.test.mjs, and never run.
import type { AsJson, NotJson, SingleFlight } from '@leasehold/core';

/** Unlike assignability, this tells `any`, `never`, `readonly` and `?` apart. */
type Same<A, B> =
  (<X>() => X extends A ? 1 : 2) extends <X>() => X extends B ? 1 : 2 ? true : false;

declare function becomes<From, To>(proof: Same<AsJson<From>, To>): void;
declare function stays<T>(proof: Same<AsJson<T>, T>): void;
declare function is<Expected>(): <Actual>(value: Actual, proof: Same<Actual, Expected>) => void;

// @ts-expect-error The checks can fail.
stays<Date>(true);
// @ts-expect-error And `any` does not pass them.
becomes<any, string>(true);

type UserId = string & { readonly brand: unique symbol };
enum Colour {
  Red,
  Green,
}
stays<string | number | boolean | null>(true);
stays<'a' | 1 | true>(true);
stays<UserId>(true);
stays<Colour>(true);
stays<void>(true);
stays<undefined>(true);
stays<any>(true);
stays<unknown>(true);
stays<never>(true);
stays<{ any: any; unknown: unknown; maybe?: unknown }>(true);
stays<unknown[]>(true);
stays<any[]>(true);
stays<Record<string, unknown>>(true);
stays<Record<string, number>>(true);

becomes<Date, string>(true);
becomes<URL, string>(true);
becomes<Date | null | undefined, string | null | undefined>(true);
becomes<Buffer, { type: 'Buffer'; data: number[] }>(true);
becomes<{ toJSON(key: string): { at: Date } }, { at: string }>(true);
becomes<{ toJSON(): any }, any>(true);
becomes<Map<string, number> & { toJSON(): number[] }, number[]>(true);

becomes<Date[], string[]>(true);
becomes<readonly Date[], readonly string[]>(true);
becomes<Date[][], string[][]>(true);
becomes<[Date, number], [string, number]>(true);
becomes<readonly [Date, 1], readonly [string, 1]>(true);
becomes<[Date, Date?], [string, string?]>(true);
becomes<[Date?], [string?]>(true);
becomes<[number, ...Date[]], [number, ...string[]]>(true);
becomes<[...Date[], number], [...string[], number]>(true);
becomes<(Date | undefined)[], string[]>(true);

becomes<Record<string, Date>, { [key: string]: string }>(true);
becomes<Record<'from' | 'to', Date>, { from: string; to: string }>(true);
becomes<{ ok: true; at: Date } | { ok: false }, { ok: true; at: string } | { ok: false }>(true);

interface User {
  readonly id: UserId;
  born: Date;
  seen?: Date;
  nickname: string | undefined;
  nothing: undefined;
  hidden: { toJSON(): undefined };
  extra: any;
  [Symbol.iterator]: string;
  greet(): string;
  onChange?: () => void;
}
becomes<User, { readonly id: UserId; born: string; seen?: string; nickname?: string; extra: any }>(
  true,
);

declare class Account {
  balance: number;
  close(): void;
}
becomes<Account, { balance: number }>(true);
becomes<{ name: string; message: string }, { name: string; message: string }>(true);

interface Folder {
  created: Date;
  parent: Folder | null;
  children: Folder[];
}
declare const folder: AsJson<Folder>;
is<string>()(folder.children[0]!.parent!.children[0]!.created, true);

type AnyJson = string | number | boolean | null | AnyJson[] | { [key: string]: AnyJson };
stays<AnyJson>(true);
type List = [number, List | null];
stays<List>(true);
type Nested = Date | Nested[] | { [key: string]: Nested };
type NestedText = string | NestedText[] | { [key: string]: NestedText };
declare const nested: AsJson<Nested>;
export const nestedText: NestedText = nested;
type Diary = [Date, Diary[]];
declare const diary: AsJson<Diary>;
is<string>()(diary[1][0]![1][0]![0], true);

becomes<Map<string, number>, NotJson>(true);
becomes<ReadonlyMap<string, number>, NotJson>(true);
becomes<Set<string> | null, NotJson | null>(true);
becomes<ReadonlySet<string>, NotJson>(true);
becomes<bigint, NotJson>(true);
becomes<symbol, NotJson>(true);
becomes<() => number, NotJson>(true);
becomes<RegExp, NotJson>(true);
becomes<Uint8Array, NotJson>(true);
becomes<Promise<number>[], NotJson[]>(true);
becomes<{ id: bigint; tags: Set<string> }, { id: NotJson; tags: NotJson }>(true);

export async function calls(flight: SingleFlight): Promise<void> {
  is<{ at: string }>()(await flight.run(async () => ({ at: new Date() })), true);
  is<number>()(await flight.run(() => Date.now(), { keep: 1 }), true);
  is<void>()(await flight.run(async () => {}), true);
  is<boolean>()(await flight.forget(), true);
  // @ts-expect-error A map does not pass as itself.
  const map: Map<string, number> = await flight.run(() => new Map<string, number>());
  // @ts-expect-error Nor does a date.
  const date: Date = await flight.run(() => new Date());
  void [map, date];
}

export function wrapper<T>(
  flight: SingleFlight,
  load: () => Promise<T>,
): Promise<AsJson<Awaited<T>>> {
  return flight.run(load);
}

export function plainWrapper<T>(flight: SingleFlight, load: () => Promise<T>): Promise<T> {
  return flight.run(load) as Promise<T>;
}
