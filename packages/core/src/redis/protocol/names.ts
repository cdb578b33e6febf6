import { checkText } from '../../api/options/checks.js';
import type { Random } from '../../util/timers.js';
import { Keys } from './keys.js';

let clientCount = 0;

/** A UUID of version 8, by which java-holder.lua tells our owners from Redisson's. */
export function clientIdFrom(random: Random): string {
  const uuid = random.uuid();
  // Unlike `+`, this gives one flat string, which is quicker to copy into every request.
  return [uuid.slice(0, 14), '8', uuid.slice(15)].join('');
}

/** What one client calls things, in Redis and in its own process. */
export class Names {
  /** Tells clients apart within the process more briefly than `clientId`. */
  private readonly number = ++clientCount;
  private ownerCount = 0;

  constructor(
    readonly clientId: string,
    readonly random: Random,
    readonly server: { readonly keyPrefix: string; readonly checksSlots: boolean },
  ) {}

  /** A new `<client id>:<thread id>`, which also serves as the id of a request. */
  newOwner(): string {
    return `${this.clientId}:${++this.ownerCount}`;
  }

  /** Checks a user's name, and gives its keys. */
  keysOf(name: unknown, hasPrefix = true): Keys {
    const { server } = this;
    return new Keys(hasPrefix ? server.keyPrefix : '', checkText(name, 'name'), server);
  }

  /** Equal for all objects through which one hold can be re-entered or unlocked. */
  lockId(sort: string, name: string): string {
    return `${this.number}${sort}:${name}`;
  }
}
