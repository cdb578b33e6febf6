import type { Keys } from '../redis/protocol/keys.js';
import { type Argument, Operation, type Reply } from '../redis/protocol/operation.js';
import { recordsScript } from '../lease/records/script.js';

/** Records kept beside a lock, each of which expires unless it is posted again. See records.lua. */
export class ExpiringRecords<Value> {
  constructor(
    private readonly purpose: string,
    private readonly ttl: number,
    /** Whether a record counts only while the owner that its id starts with holds the lock. */
    private readonly isOfHolders = false,
  ) {}

  post(keys: Keys, id: string, record: Value): Operation {
    return this.operation('post', keys, id, JSON.stringify(record), this.ttl);
  }

  unpost(keys: Keys, id: string): Operation {
    return this.operation('unpost', keys, id);
  }

  /** `postedAt` is by Redis's clock. */
  read(keys: Keys): Operation<(Value & { postedAt: number })[]> {
    const decode = (reply: Reply) =>
      (reply as string[]).flatMap((text) => {
        const gap = text.indexOf(' ');
        try {
          const record = JSON.parse(text.slice(gap + 1)) as Value;
          return { ...record, postedAt: Number(text.slice(0, gap)) - this.ttl };
        } catch {
          return [];
        }
      });
    return this.operation('notices', keys, ...(this.isOfHolders ? [1] : [])).giving(decode);
  }

  private operation(action: string, keys: Keys, ...args: Argument[]): Operation {
    const recordsKey = keys.own(this.purpose);
    return new Operation(recordsScript, action, keys.main, [keys.main, recordsKey], args);
  }
}
