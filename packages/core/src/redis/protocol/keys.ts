/// <reference lib="es2024.string" />
import { hashTag, slotOf, tagForSlot } from './slots.js';

/** A key or channel. A few are spelt only when they are used, since that depends on the endpoint. */
export type KeyText = string | { toString(): string };

/** The keys and channels that belong to one name. docs/data-format.md lists them. */
export class Keys {
  /** The name with its prefix. */
  readonly main: string;
  /** Redisson's form of `main` for companion keys, which mostly shares its cluster slot. */
  private readonly tagged: string;
  /** For names such as `a{b` and `a}b`, it does not. */
  private readonly leavesSlot: boolean;

  constructor(
    prefix: string,
    name: string,
    private readonly server: { readonly checksSlots: boolean },
  ) {
    // As Redis will see it, or a message would come back on a channel with another name.
    const main = (prefix + name).toWellFormed();
    const opens = main.includes('{');
    this.main = main;
    this.tagged = opens ? main : `{${main}}`;
    this.leavesSlot = opens ? hashTag(main) === undefined : main.includes('}');
  }

  get lockChannel(): KeyText {
    return this.companion((tagged) => `redisson_lock__channel:${tagged}`);
  }

  get readWriteChannel(): KeyText {
    return this.companion((tagged) => `redisson_rwlock:${tagged}`);
  }

  get fencingToken(): KeyText {
    return this.companion((tagged) => `redisson_lock_token:${tagged}`);
  }

  get semaphoreChannel(): KeyText {
    return this.companion((tagged) => `redisson_sc:${tagged}`);
  }

  /** The held permits of an expirable semaphore. */
  get permitSet(): KeyText {
    return this.companion((tagged) => `${tagged}:timeout`);
  }

  /** What the timeout keys of a read-write lock's readers start with. */
  get readerPrefix(): KeyText {
    return this.companion((tagged) => `${tagged}:`);
  }

  /** A key or channel that Redisson does not have. A key must be given a TTL. */
  own(purpose: string, suffix = ''): KeyText {
    return this.companion((tagged) => `leasehold_${purpose}${this.marked(tagged)}${suffix}`);
  }

  /** The waiting line for one kind of primitive, which is also the name of its members' channel. */
  line(kind: string): KeyText {
    return this.own('waiting', `:${kind}`);
  }

  /** Where the answer to one request is kept, in case the request is sent again. */
  receipt(requestId: string): KeyText {
    return this.own('receipt', `:${requestId}`);
  }

  /** Text that embeds the name, in a form that shares its slot wherever that matters. */
  companion(spell: (tagged: string) => string): KeyText {
    const { main, tagged, server } = this;
    if (!this.leavesSlot) return spell(tagged);
    return {
      toString: () => spell(server.checksSlots ? `{${tagForSlot(slotOf(main))}}${main}` : tagged),
    };
  }

  /** `a` and `{a}` are different names with the same tagged form. */
  private marked(tagged: string): string {
    return `${tagged === this.main ? '=' : ':'}${tagged}`;
  }
}
