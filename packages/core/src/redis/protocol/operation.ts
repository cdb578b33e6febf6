import type { KeyText } from './keys.js';
import type { Script } from './script.js';

/** What an action answers. An array may hold text, so numbers in one go through `numberAt`. */
export type Reply = number | readonly (number | string)[];

/** One number of a reply, where a bare integer counts as an array of one. Absent is 0. */
export function numberAt(reply: Reply, index: number): number {
  if (typeof reply === 'number') return index === 0 ? reply : 0;
  return Number(reply[index] ?? 0);
}

export const yesOrNo = (reply: Reply): boolean => reply === 1;

const firstNumber = (reply: Reply): number => numberAt(reply, 0);

export type Argument = KeyText | number;

/** One run of one action. Its first key is the primitive's name, by which a proxy routes it. */
export class Operation<Result = number> {
  decode = firstNumber as (reply: Reply) => Result;
  /** Set if the write wins or extends a hold, and so counts only once replicas have it. */
  needsReplicas = false;
  /** Told, at most once, of a winning answer that is being held back because it does not count yet. */
  onUnacknowledged: ((reply: Reply) => void) | undefined = undefined;
  /** An action that runs once is given a receipt, as its last key, when it is first sent. */
  hasReceipt = false;
  /** For an attempt to acquire: for how long to try to undo it, which is as long as a grant would last. */
  undoPatience = 0;

  constructor(
    readonly script: Script,
    readonly action: string,
    /** The user's name for the primitive, for errors. */
    readonly name: string,
    public keys: readonly KeyText[],
    readonly args: readonly Argument[],
  ) {}

  get mainKey(): string {
    return this.keys[0] as string;
  }

  /** Says how to read its answer, if that is more than a number. */
  giving<Named>(decode: (reply: Reply) => Named): Operation<Named> {
    const operation = this as Operation<unknown>;
    operation.decode = decode;
    return operation as Operation<Named>;
  }

  replicated(): this {
    this.needsReplicas = true;
    return this;
  }
}

/** A receipt that voids a batch, and whether to declare it as a key. */
export interface Guard {
  readonly receipt: string;
  readonly isDeclared: boolean;
}

// Most are text already, and a call of `toString` on so many types is slow.
const textOf = (value: Argument): string => (typeof value === 'string' ? value : value.toString());

/** The key count, KEYS and ARGV that batch.lua reads, after `first`. */
export function encodeBatch(
  first: string,
  publishCommand: string,
  requests: readonly { readonly operation: Operation<unknown> }[],
  needsReplicas = false,
  guard?: Guard,
): string[] {
  const encoded = [first, ''];
  for (const { operation } of requests) for (const key of operation.keys) encoded.push(textOf(key));
  if (guard?.isDeclared) encoded.push(guard.receipt);
  encoded[1] = String(encoded.length - 2);
  if (guard !== undefined) encoded.push('unless', guard.receipt);
  encoded.push(publishCommand);
  if (needsReplicas) encoded.push('replicate');

  let header = 0;
  let repeats = 0;
  for (let index = 0; index < requests.length; index++) {
    const { action, keys, args } = requests[index]?.operation as Operation<unknown>;
    if (repeats++ === 0) header = encoded.push('') - 1;
    for (const argument of args) encoded.push(textOf(argument));
    const next = requests[index + 1]?.operation;
    if (
      next?.action !== action ||
      next.keys.length !== keys.length ||
      next.args.length !== args.length
    ) {
      encoded[header] = `${action} ${keys.length} ${args.length} ${repeats}`;
      repeats = 0;
    }
  }
  return encoded;
}
