import type { Keys, KeyText } from '../../redis/protocol/keys.js';
import { type Argument, Operation, type Reply } from '../../redis/protocol/operation.js';
import { recordsScript } from './script.js';

/** The key that a request is routed by, and the hash that has the records. */
type Whereabouts = readonly [route: string, hash: KeyText];

/** `postedAt` is by Redis's clock. */
export type Posted<Value> = Value & { postedAt: number };

/** For records that are kept beside a lock. */
export const beside =
  (purpose: string) =>
  (keys: Keys): Whereabouts => [keys.main, keys.own(purpose)];

/** Records on a subject, each of which expires unless it is posted again. See records.lua. */
export class ExpiringRecords<Value extends object, Subject = Keys> {
  constructor(
    private readonly locate: (subject: Subject) => Whereabouts,
    /** For how long a record lasts, unless it has a `ttl` of its own. */
    private readonly ttl: number,
    /** Whether a record counts only while the owner that its id starts with holds the lock. */
    private readonly isOfHolders = false,
  ) {}

  post(subject: Subject, id: string, record: Value): Operation {
    return this.operation('post', subject, id, JSON.stringify(record), this.ttlOf(record));
  }

  unpost(subject: Subject, id: string): Operation {
    return this.operation('unpost', subject, id);
  }

  read(subject: Subject): Operation<Posted<Value>[]> {
    const args = this.isOfHolders ? [1] : [];
    return this.operation('notices', subject, ...args).giving((reply) =>
      this.decode(reply as string[]),
    );
  }

  /** For records too large to read at once. The first cursor, and the one after the last, is '0'. */
  readPage(subject: Subject, cursor: string): Operation<[cursor: string, Posted<Value>[]]> {
    return this.operation('someNotices', subject, cursor).giving((reply: Reply) => {
      const [next, ...texts] = reply as string[];
      return [next as string, this.decode(texts)];
    });
  }

  private ttlOf(record: Value): number {
    return (record as { ttl?: number }).ttl ?? this.ttl;
  }

  private decode(texts: string[]): Posted<Value>[] {
    return texts.flatMap((text) => {
      const gap = text.indexOf(' ');
      try {
        const record = JSON.parse(text.slice(gap + 1)) as Value;
        return { ...record, postedAt: Number(text.slice(0, gap)) - this.ttlOf(record) };
      } catch {
        return [];
      }
    });
  }

  private operation(action: string, subject: Subject, ...args: Argument[]): Operation {
    const keys = this.locate(subject);
    return new Operation(recordsScript, action, keys[0], keys, args);
  }
}
