/// <reference lib="es2024.string" />
import { hashTag, slotOf, tagForSlot } from './slots.js';

/** The keys and channels that belong to one name. docs/data-format.md lists them. */
export class Keys {
  /** The name with its prefix. */
  readonly main: string;
  /** The form of `main` that companion keys embed, so that they share its cluster slot. */
  readonly tagged: string;

  constructor(prefix: string, name: string, isCluster: boolean) {
    // As Redis will see it, or a message would come back on a channel with another name.
    const main = (prefix + name).toWellFormed();
    this.main = main;
    this.tagged = main.includes('{') ? main : `{${main}}`;
    // Redisson's rule above puts names such as `a{b` and `a}b` in another slot.
    if (isCluster && hashTag(this.tagged) !== (hashTag(main) ?? main)) {
      this.tagged = `{${tagForSlot(slotOf(main))}}${main}`;
    }
  }

  get lockChannel(): string {
    return `redisson_lock__channel:${this.tagged}`;
  }

  /** A key or channel that Redisson does not have. A key must be given a TTL. */
  own(purpose: string): string {
    // `a` and `{a}` are different names with the same tagged form.
    return `leasehold_${purpose}${this.tagged === this.main ? '=' : ':'}${this.tagged}`;
  }

  /** Where the answer to one request is kept, in case the request is sent again. */
  receipt(requestId: string): string {
    return `${this.own('receipt')}:${requestId}`;
  }
}
