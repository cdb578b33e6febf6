import type { Keys } from '../redis/protocol/keys.js';
import { Operation } from '../redis/protocol/operation.js';
import type { Transport } from '../redis/transport/transport.js';
import { quote } from '../util/quote.js';
import { Directory } from './directory.js';
import { lookUpOwner, type OwnerDetails } from './owners.js';
import { type Identity, recordsScript } from '../lease/records/script.js';

const MOST_NAMED = 3;
// Cache the clients' details, since CLIENT LIST is slow on a large server and timeouts come in
// floods.
const DIRECTORY_LIFE = 60_000;

function inWords({ id, process, age, note, released, handedOff }: OwnerDetails): string {
  return [
    process ? `pid ${process.pid} on ${quote(process.host)}` : `the owner ${quote(id)}`,
    age !== null && `for ${(age / 1000).toFixed(1)} s`,
    note !== null && `with the note ${quote(note)}`,
    released && '(released, and kept by minHold)',
    handedOff && '(handed off, and not claimed yet)',
  ]
    .filter(Boolean)
    .join(' ');
}

/** Says who has a lock, for the error of a wait that timed out. */
export class HolderLookup {
  private readonly pending = new Map<string, Promise<string>>();
  private directory: Directory | undefined;
  private directoryEnd = 0;

  constructor(
    private readonly transport: Transport,
    private readonly client: Identity,
  ) {}

  /** Empty if the lock is free by now, or Redis does not say. Concurrent calls share one lookup. */
  holdersOf(keys: Keys): Promise<string> {
    const { pending } = this;
    const answer =
      pending.get(keys.main) ??
      this.lookUp(keys)
        .catch(() => '')
        .finally(() => pending.delete(keys.main));
    pending.set(keys.main, answer);
    return answer;
  }

  private async lookUp(keys: Keys): Promise<string> {
    const { transport } = this;
    const now = transport.connection.timers.now();
    if (this.directory === undefined || now > this.directoryEnd) {
      this.directory = new Directory(transport, this.client);
      this.directoryEnd = now + DIRECTORY_LIFE;
    }
    const { directory } = this;
    // Read two extra fields: one may be `mode`, and one shows whether there are more holders.
    const sample = new Operation(
      recordsScript,
      'someFields',
      keys.main,
      [keys.main],
      [MOST_NAMED + 2],
    );
    const fields = await transport.call(sample.giving((reply) => reply as string[]));
    const owners = fields.filter((field) => field.includes(':'));
    const details = await Promise.all(
      owners.slice(0, MOST_NAMED).map((field) => lookUpOwner(transport, directory, keys, field)),
    );
    return [...details.map(inWords), ...(owners.length > MOST_NAMED ? ['others'] : [])].join(
      ', and by ',
    );
  }
}
