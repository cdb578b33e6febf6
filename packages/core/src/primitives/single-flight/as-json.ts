// The types of what result-text.ts does to a result.

/**
 * Stands for a value that JSON would lose, such as a `Map` or a `bigint`, and that therefore fails
 * the call. It is not `never`, which would pass for any type.
 */
export interface NotJson {
  /** Exists only to show in the compiler's message. */
  readonly notJson: 'A single flight cannot share this value. Return plain JSON.';
}

/**
 * What is left of a `T` after a trip through JSON. Whatever has a `toJSON` becomes what that gives,
 * so a `Date` is a string. Methods go, and a property that may be `undefined` becomes optional.
 */
export type AsJson<T> = unknown extends T ? T : T extends Json ? T : Parsed<Written<T>>;

/** This comes back as it is, and so keeps its name and its brand. */
type Json = string | number | boolean | null | readonly Json[] | { readonly [key: string]: Json };

type Method = ((...args: never) => unknown) | (abstract new (...args: never) => unknown);

// A `Map`, a `Set`, a promise and a typed array all have a tag, but the read-only types hide it.
type Refused =
  | bigint
  | symbol
  | Method
  | RegExp
  | ReadonlyMap<unknown, unknown>
  | ReadonlySet<unknown>
  | { readonly [Symbol.toStringTag]: string };

type Written<T> = T extends { toJSON(...args: never): infer Form } ? Form : T;

type Parsed<T> = unknown extends T
  ? T
  : T extends Json | void
    ? T
    : T extends Refused
      ? NotJson
      : T extends readonly unknown[]
        ? ParsedArray<T>
        : ParsedObject<T>;

// The compiler expands `Item[]` only when it has to, which lets a recursive type end. A tuple has to
// be mapped.
type ParsedArray<T extends readonly unknown[]> = T extends
  readonly [] | readonly [unknown, ...unknown[]] | readonly [...unknown[], unknown]
  ? ParsedTuple<T>
  : '0' extends keyof T
    ? ParsedTuple<T>
    : T extends unknown[]
      ? ParsedMember<T[number]>[]
      : readonly ParsedMember<T[number]>[];

type ParsedTuple<T> = { [Index in keyof T]: ParsedMember<T[Index]> };

/** `undefined` never arrives: an object drops it, and an array with it is refused. */
type ParsedMember<T> = unknown extends T ? T : Exclude<AsJson<T>, void>;

/** Whether a property is there afterwards. A method of a class cannot be told from a function in a field. */
type Presence<Key, Value> = Key extends symbol
  ? 'never'
  : unknown extends Value
    ? 'always'
    : [Exclude<Written<Value>, Method | void>] extends [never]
      ? 'never'
      : [Extract<Written<Value>, Method | void>] extends [never]
        ? 'always'
        : 'maybe';

type ParsedObject<T> = Merged<
  {
    [Key in keyof T as Presence<Key, T[Key]> extends 'always' ? Key : never]: ParsedMember<T[Key]>;
  } & {
    [Key in keyof T as Presence<Key, T[Key]> extends 'maybe' ? Key : never]?: ParsedMember<
      Exclude<T[Key], Method>
    >;
  }
>;

type Merged<T> = { [Key in keyof T]: T[Key] } & {};
