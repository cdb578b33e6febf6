import type { Random } from '../random.js';
import type { Host } from './commands/command.js';
import { Database } from './database.js';
import type { Lua } from './lua.js';
import { Replication } from './replication.js';
import { noPermission, type Reply } from './reply.js';
import type { Peer, Request } from './request.js';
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

/** Where servers differ, by version or by what their user may do. */
export interface ServerTraits {
  /** Whether clients may track keys. If not, holders listen on the lock's channel. */
  readonly offersTracking: boolean;
  readonly refuses: 'nothing' | 'wait' | 'info';
  /** Whose writes a WAIT covers: before Redis 7.2, all that preceded its connection's last request. */
  readonly waitsFor: 'own writes' | 'all writes';
}

/** What a server needs of each connection that it has accepted. */
export interface ServerClient {
  readonly id: number;
  readonly peer: Peer;
  readonly channels: ReadonlySet<string>;
  /** The replica has caught up, which may end a WAIT. */
  onAcknowledged(): void;
  /** The server has become a replica. */
  onDemoted(): void;
  kill(): void;
}

const LATEST: ServerTraits = { offersTracking: true, refuses: 'nothing', waitsFor: 'own writes' };

/** One Redis process. */
export class Server implements Host {
  readonly store: Store;
  readonly database: Database;
  private readonly runId: string;
  readonly sessions = new Set<ServerClient>();
  readonly tracking = new Tracking();
  readonly replication: Replication;
  /** How many sessions it has had, which gives each its id. */
  accepted = 0;
  isUp = true;
  private messages: [string, string][] = [];

  constructor(
    readonly name: string,
    lua: Lua,
    microseconds: () => number,
    readonly random: Random,
    private readonly onExecuted: (execution: Execution) => void,
    readonly traits = LATEST,
  ) {
    this.store = new Store(microseconds);
    this.database = new Database(lua, this);
    this.runId = random.uuid().replaceAll('-', '');
    this.replication = new Replication(random.fork('replication'));
  }

  get version(): string {
    return this.traits.waitsFor === 'own writes' ? '7.2.0' : '7.0.15';
  }

  execute(request: Request): Reply {
    this.messages = [];
    const reply = this.database.execute(request.words);
    const changes = this.store.takeChanges();
    if (changes.length + this.messages.length > 0) {
      this.replication.offset++;
      this.replication.behindSince = Math.min(this.replication.behindSince, this.store.now);
    }
    this.tracking.invalidate(changes);
    this.onExecuted({ server: this, request, reply, changes, messages: this.messages });
    return reply;
  }

  /** Applies, as a replica, what a request did on the primary. */
  follow({ changes, messages }: Effects): void {
    this.store.apply(changes);
    this.tracking.invalidate(changes);
    for (const [channel, message] of messages) this.broadcast(channel, message);
  }

  onAcknowledged(offset: number): void {
    this.replication.acknowledged = offset;
    this.replication.behindSince = Infinity;
    for (const session of this.sessions) session.onAcknowledged();
  }

  info(section: string | undefined): Reply {
    if (this.traits.refuses === 'info') return noPermission('info');
    const sections = {
      server: ['# Server', `run_id:${this.runId}`],
      replication: this.replication.describe(this.database.isReadOnly, this.store.now),
    };
    return Object.entries(sections)
      .flatMap(([name, lines]) => (name === (section?.toLowerCase() ?? name) ? lines : []))
      .map((line) => `${line}\r\n`)
      .join('');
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
    this.replication.restart();
    this.dropClients();
  }

  private listenersOf(channel: string): ServerClient[] {
    return [...this.sessions].filter(({ channels }) => channels.has(channel));
  }

  private broadcast(channel: string, message: string): number {
    const listeners = this.listenersOf(channel);
    for (const { peer } of listeners) peer.onMessage(channel, message);
    return listeners.length;
  }
}
