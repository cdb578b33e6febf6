import type { Loop, Scheduled } from '../world/loop.js';
import { noPermission, NotModelled, OK, Refusal, type Reply } from './reply.js';
import type { Peer, Request } from './request.js';
import type { Server, ServerClient } from './server.js';
import { INVALIDATIONS } from './tracking.js';

const DEMOTED = new Refusal(
  'UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)',
);
const WAIT_ON_REPLICA = new Refusal('ERR WAIT cannot be used with replica instances.');
const NO_SUCH_CLIENT = new Refusal('ERR The client ID you want redirect to does not exist');

// Redis looks for timeouts ten times a second.
const TIMEOUT_LATENESS = 100;

/** A server's side of one connection. It takes requests in order, and WAIT holds up the rest. */
export class Session implements ServerClient {
  readonly channels = new Set<string>();
  readonly id: number;
  /** Present once it tracks the keys that it reads. */
  private onKeyChanged: ((key: string) => void) | undefined;
  private readonly backlog: Request[] = [];
  /** The server's offset up to which a WAIT covers writes. */
  private written = 0;
  private blocked: { request: Request; timeout: Scheduled | undefined } | undefined;

  constructor(
    private readonly server: Server,
    private readonly loop: Loop,
    readonly peer: Peer,
  ) {
    this.id = ++server.accepted;
    server.sessions.add(this);
  }

  receive(request: Request): void {
    this.backlog.push(request);
    this.proceed();
  }

  onAcknowledged(): void {
    if (this.blocked && this.isSatisfied(this.blocked.request)) this.unblock(this.replicas);
  }

  onDemoted(): void {
    if (this.blocked === undefined) return;
    this.close();
    this.unblock(DEMOTED);
    this.peer.onKilled();
  }

  kill(): void {
    this.close();
    this.peer.onKilled();
  }

  close(): void {
    this.server.sessions.delete(this);
  }

  private get replicas(): number {
    return this.server.replication.countWith(this.written);
  }

  private isSatisfied({ words }: Request): boolean {
    return this.replicas >= Number(words[1]);
  }

  private proceed(): void {
    while (this.blocked === undefined && this.server.sessions.has(this)) {
      const request = this.backlog.shift();
      if (request === undefined) return;
      if (request.words[0] === 'wait') this.wait(request);
      else this.peer.onReply(request, this.run(request));
    }
  }

  private run(request: Request): Reply {
    const { server, channels } = this;
    const [command, channel = ''] = request.words;
    if (command === 'subscribe') return channels.add(channel).size;
    if (command === 'unsubscribe') return Number(channels.delete(channel));
    if (command === 'client') return this.client(request.words.slice(1));
    if (command === 'exists' && this.onKeyChanged)
      server.tracking.remember(request.words.slice(1), this.onKeyChanged);
    const { replication, traits } = server;
    const { offset } = replication;
    const reply = server.execute(request);
    if (replication.offset > offset || traits.waitsFor === 'all writes')
      this.written = replication.offset;
    return reply;
  }

  private client(words: string[]): Reply {
    const { sessions, traits, database } = this.server;
    const form = words.join(' ').toLowerCase();
    if (database.refusal !== undefined) return database.refusal;
    if (form === 'id') return this.id;
    // The product uses CLIENT LIST only to word an error, so the model need not have it.
    if (form === 'list') return noPermission('client|list');
    if (!form.startsWith('tracking on redirect ')) throw new NotModelled(`CLIENT ${form}`);
    if (!traits.offersTracking) return noPermission('client|tracking');
    const receiver = [...sessions].find(({ id }) => id === Number(words[3]));
    if (receiver === undefined) return NO_SUCH_CLIENT;
    this.onKeyChanged = (key) => {
      if (sessions.has(this) && sessions.has(receiver) && receiver.channels.has(INVALIDATIONS))
        receiver.peer.onMessage(INVALIDATIONS, key);
    };
    return OK;
  }

  private wait(request: Request): void {
    const { database, traits, random } = this.server;
    const answer = (reply: Reply): void => this.peer.onReply(request, reply);
    if (traits.refuses === 'wait') return answer(noPermission('wait'));
    if (database.refusal !== undefined) return answer(database.refusal);
    if (database.isReadOnly) return answer(WAIT_ON_REPLICA);
    if (this.isSatisfied(request)) return this.endWait(request, this.replicas);
    // A timeout of 0 is none.
    const limit = Number(request.words[2]);
    const delay = limit + TIMEOUT_LATENESS * random.fraction();
    const giveUp = (): void => this.unblock(this.replicas);
    this.blocked = { request, timeout: limit > 0 ? this.loop.after(delay, giveUp) : undefined };
  }

  private unblock(reply: Reply): void {
    if (this.blocked === undefined) return;
    const { request, timeout } = this.blocked;
    this.blocked = undefined;
    timeout?.cancel();
    this.endWait(request, reply);
    this.proceed();
  }

  private endWait(request: Request, reply: Reply): void {
    const { traits, replication } = this.server;
    if (traits.waitsFor === 'all writes') this.written = replication.offset;
    this.peer.onReply(request, reply);
  }
}
