import type { Random } from '../random.js';
import type { Host } from './commands/command.js';
import { Database } from './database.js';
import type { Lua } from './lua.js';
import type { Reply } from './reply.js';
import type { Request, Session } from './session.js';
import { type Change, Store } from './store.js';
import { Tracking } from './tracking.js';

/** What one request did that a replica must do too. */
export interface Effects {
  readonly changes: readonly Change[];
  readonly messages: readonly (readonly [channel: string, message: string])[];
}

export interface Execution extends Effects {
  readonly server: Server;
  readonly request: Request;
  readonly reply: Reply;
}

/** One Redis process. */
export class Server implements Host {
  readonly store: Store;
  readonly database: Database;
  readonly runId: string;
  readonly sessions = new Set<Session>();
  readonly tracking = new Tracking();
  offersTracking = true;
  /** How many sessions it has had, which gives each its id. */
  accepted = 0;
  isUp = true;
  /** How many requests have had effects, and how many of those its replica is known to have. */
  offset = 0;
  acknowledged = 0;
  private messages: [string, string][] = [];

  constructor(
    readonly name: string,
    lua: Lua,
    microseconds: () => number,
    private readonly random: Random,
    private readonly onExecuted: (execution: Execution) => void,
  ) {
    this.store = new Store(microseconds);
    this.database = new Database(lua, this);
    this.runId = random.uuid().replaceAll('-', '');
  }

  execute(request: Request): Reply {
    this.messages = [];
    const reply = this.database.execute(request.words);
    const changes = this.store.takeChanges();
    if (changes.length + this.messages.length > 0) this.offset++;
    this.tracking.invalidate(changes);
    this.onExecuted({ server: this, request, reply, changes, messages: this.messages });
    return reply;
  }

  /** Does as its primary has done. */
  follow({ changes, messages }: Effects): void {
    this.store.apply(changes);
    this.tracking.invalidate(changes);
    for (const [channel, message] of messages) this.broadcast(channel, message);
  }

  onAcknowledged(offset: number): void {
    this.acknowledged = offset;
    for (const session of this.sessions) session.onAcknowledged();
  }

  publish(channel: string, message: string): number {
    this.messages.push([channel, message]);
    return this.broadcast(channel, message);
  }

  subscribersOf(channel: string): number {
    return this.listenersOf(channel).length;
  }

  sample<T>(choices: readonly T[], count: number): T[] {
    return this.random.sample(choices, count);
  }

  dropClients(): void {
    for (const session of this.sessions) session.kill();
  }

  stop(): void {
    this.isUp = false;
    this.database.scripts.clear();
    this.dropClients();
  }

  private listenersOf(channel: string): Session[] {
    return [...this.sessions].filter(({ channels }) => channels.has(channel));
  }

  private broadcast(channel: string, message: string): number {
    const listeners = this.listenersOf(channel);
    for (const { peer } of listeners) peer.onMessage(channel, message);
    return listeners.length;
  }
}
