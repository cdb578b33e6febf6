import type { KeyText } from '../redis/protocol/keys.js';
import type { Names } from '../redis/protocol/names.js';
import { type Argument, numberAt, Operation, type Reply } from '../redis/protocol/operation.js';
import type { Script } from '../redis/protocol/script.js';
import type { Transport } from '../redis/transport/transport.js';
import type { Place } from './place.js';
import {
  type Attempt,
  type AttemptResult,
  type HandOverResult,
  lineResult,
  type ReleaseResult,
  releaseResult,
} from './results.js';

const SHORTEST_WINDOW = 3;
const LONGEST_WINDOW = 50;

/** What a primitive says of its line. */
export interface LineOptions {
  readonly name: string;
  /** The line's key, from `Keys.line`. */
  readonly key: KeyText;
  /** A script that has called `defineLineActions`. */
  readonly script: Script;
  /**
   * Which of a client's waiters go to Redis: only its first; each one, as it comes; or those that
   * are smaller than all before them, since one of those is always the first to fit.
   */
  readonly order: 'client' | 'caller' | 'first-fit';
  /** Whether nobody may pass a place. Such a line is kept even where subscribers cannot be counted. */
  readonly isStrict: boolean;
  /** How much of the resource's room a waiter takes. */
  readonly size: number;
  /**
   * What a release does for a waiter: tells it to attempt; makes it a holder, which then claims its
   * lease; or makes it one that may start on that message, since it needs nothing from an answer.
   */
  readonly serves: 'by call' | 'with claim' | 'at once';
  /** One more channel on which any message is reason for a member to attempt. */
  readonly wakeChannel?: (() => string) | undefined;
  /** The resource's keys. There is an `attempt` for a waiter's requests, and none for a holder's. */
  keys(attempt?: Attempt): readonly KeyText[];
  /** The resource's arguments, which follow the line's. */
  args(attempt?: Attempt): readonly Argument[];
  /** Reads an attempt's reply, if it has more than `lineResult` reads. */
  readonly read?: ((reply: Reply, attempt: Attempt) => AttemptResult) | undefined;
}

/** The requests of one waiting line in Redis. line.lua runs them, and explains their arguments. */
export class Line {
  constructor(
    private readonly client: { readonly names: Names; readonly transport: Transport },
    readonly options: LineOptions,
  ) {}

  /** Where this client alone hears that a place of its own has been served. */
  get ownChannel(): string {
    return `${this.options.key.toString()}:${this.client.names.clientId}`;
  }

  /** Also claims a direct grant. Once an owner has a place, its every attempt must give that. */
  acquire(attempt: Attempt, place?: Place): Operation<AttemptResult> {
    const { read = lineResult } = this.options;
    const { owner, ttl, staying } = attempt;
    const operation = this.forWaiter('acquireInLine', attempt, place).giving((reply) =>
      read(reply, { owner, ttl, staying }),
    );
    // One that only follows wins nothing. It stays on the connection that keeps requests in order.
    return place?.follows ? operation : operation.replicated();
  }

  /** Releases `holder` and attempts in one step. */
  handOver(holder: string, attempt: Attempt, place: Place): Operation<HandOverResult> {
    return this.forWaiter('handOverInLine', attempt, place, holder).giving((reply) => ({
      ...lineResult(reply),
      release: releaseResult(numberAt(reply, 1)),
    }));
  }

  /** Gives up a place, and whatever was granted to it directly. */
  leave(attempt: Attempt, place: Place): Operation {
    return this.forWaiter('leaveLine', attempt, place);
  }

  /** `isMember` says that this client listens to the line. `more` follows the resource's arguments. */
  release(holder: string, isMember = false, ...more: Argument[]): Operation<ReleaseResult> {
    const args = [holder, Number(isMember), ...this.options.args(), ...more];
    return this.operation('releaseInLine', args).giving(releaseResult);
  }

  /** A request of an action whose arguments start with the line's key and window. */
  operation(action: string, args: Argument[], keys = this.options.keys()): Operation {
    const { script, name, key } = this.options;
    return new Operation(script, action, name, keys, [key, this.window, ...args]);
  }

  /** How long an outsider that is as near to Redis as we are needs to take an offer. */
  private get window(): Argument {
    const { connection, roundTrip } = this.client.transport;
    // A first request is made before the server is known, and written after.
    if (connection.endpoint.kind === 'unknown')
      return { toString: () => (connection.countsSubscribers ? `${SHORTEST_WINDOW}` : '0') };
    return connection.countsSubscribers
      ? Math.min(Math.ceil(SHORTEST_WINDOW + 2 * roundTrip), LONGEST_WINDOW)
      : 0;
  }

  private forWaiter(action: string, attempt: Attempt, place?: Place, ...more: string[]): Operation {
    const { options } = this;
    const { isStrict, size, key } = options;
    const traits = `${isStrict ? ' strict' : ''}${attempt.staying ? ' waits' : ''}`;
    const standing = `${this.client.names.clientId} ${size} ${place?.text ?? '0 0'}${traits}`;
    const args = [attempt.owner, attempt.ttl, standing, ...more, ...options.args(attempt)];
    const keys = options.keys(attempt);
    // A loose line's key is not declared, so that the script can go on where it is out of reach.
    return this.operation(action, args, isStrict ? [...keys, key] : keys);
  }
}
