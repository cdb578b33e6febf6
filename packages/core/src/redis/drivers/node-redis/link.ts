import { CLOSED, Failure, helloField, type Link, type LinkListener } from '../../driver.js';
import { authArguments, type Authenticator, type Session } from '../authenticator.js';
import { type Password, tlsFor } from '../location/location.js';
import type { Login } from '../login-source.js';
import { withoutArguments } from '../messages.js';
import { parseNode } from '../nodes.js';
import type { Client, Options, SocketOptions } from './shapes.js';

const RESP3_MAP = '%'.charCodeAt(0);
const AS_IN_RESP2 = { typeMapping: { [RESP3_MAP]: Array }, timeout: 0 };
// Minifiers rename node-redis's error classes, and nothing else sets their errors apart.
const ERROR_REPLY = /^[A-Z]{3,} /;

/**
 * Overrides those of the user's options that would change replies, delay commands or switch
 * sockets.
 */
const NO_RECONNECT = {
  // The URL has already been parsed into the other options, and would override ours.
  url: undefined,
  // A refused CLIENT SETNAME would fail the greeting.
  name: undefined,
  readonly: false,
  commandOptions: undefined,
  commandsQueueMaxLength: undefined,
  clientSideCache: undefined,
  emitInvalidate: false,
  pingInterval: undefined,
  maintNotifications: 'disabled',
  disableClientInfo: true,
};

export interface LinkTarget {
  /** A client whose options reach the server, or another node of its deployment. */
  readonly template: Client;
  /** As `host:port`, or empty for the template's own. */
  readonly node: string;
  /** The host that the user named, if the template's options may no longer show it. */
  readonly seed: string | undefined;
  readonly db: number;
  readonly name?: string | undefined;
  readonly needsResp2?: boolean | undefined;
  readonly onDemoted?: (() => void) | undefined;
  /** Hears of each login that the template's `credentialsProvider` gives. */
  readonly onProvided: (login: Password) => void;
}

function optionsForNode(
  node: string,
  socket: SocketOptions = {},
  seed = socket.host,
): SocketOptions {
  if (node === '') return socket;
  const { host, port } = parseNode(node);
  const named = socket.tls && tlsFor({ servername: socket.servername }, host, seed);
  return { ...socket, host, port, path: undefined, ...named };
}

/**
 * A copy of a node-redis client that is destroyed at its first error. Left alone, node-redis would
 * reconnect, and then write the commands that it had not got round to.
 */
export class NodeRedisLink implements Link, Session {
  private readonly client: Client;
  private readonly ending = new AbortController();
  /** The latest unanswered request about each channel. */
  private readonly turns = new Map<string, Promise<unknown>>();
  private readonly onDemoted: LinkTarget['onDemoted'];
  private hasShardedChannels = false;

  constructor(
    { template, node, seed, db, name, needsResp2, onDemoted, onProvided }: LinkTarget,
    private readonly listener: LinkListener,
    private readonly authenticator: Authenticator | undefined,
  ) {
    const options = template.options ?? {};
    this.onDemoted = onDemoted;
    this.client = template.duplicate({
      ...NO_RECONNECT,
      database: db,
      ...(needsResp2 && { RESP: 2 }),
      credentialsProvider: this.providerFor(options, onProvided),
      socket: {
        ...optionsForNode(node, options.socket, seed),
        socketTimeout: undefined,
        // destroy() does not reach a socket that is still connecting.
        signal: this.ending.signal,
        // On version 5, this is the last moment at which destroy() still cleans up.
        reconnectStrategy: (_: number, cause: Error) => (this.onError(cause), false),
      },
    });
    this.client.on('error', this.onError).on('sharded-channel-moved', () => this.end());
    // Not sooner: a socket forgets `unref` when Node tries the next address of its host.
    this.client.on('connect', () => this.client.unref());
    const greeted = this.client.connect().then(() => onDemoted && this.endIfReplica());
    greeted.then(() => {
      if (this.hasEnded) return;
      if (name !== undefined) this.send('client', ['setname', name]).catch(() => undefined);
      listener.onReady();
    }, this.onError);
  }

  send(command: string, args: string[]): Promise<unknown> {
    // While it awaits a PONG, node-redis misses that the server has dropped a sharded channel. So
    // ping with an UNSUBSCRIBE: a dropped channel then makes node-redis fail, which ends the link.
    if (command === 'ping' && this.hasShardedChannels) return this.unsubscribe('ping', false);
    return this.ask(() => this.client.sendCommand([command, ...args], AS_IN_RESP2));
  }

  subscribe(channel: string, isSharded: boolean): Promise<unknown> {
    const method = isSharded ? 'sSubscribe' : 'subscribe';
    this.hasShardedChannels = isSharded;
    return this.inTurn(channel, () => this.client[method](channel, this.onMessage));
  }

  unsubscribe(channel: string, isSharded: boolean): Promise<unknown> {
    return this.inTurn(channel, () =>
      this.client[isSharded ? 'sUnsubscribe' : 'unsubscribe'](channel),
    );
  }

  isReady(): boolean {
    return this.client.isReady;
  }

  isSubscriber(): boolean {
    return this.client.isPubSubActive;
  }

  logIn(login: Login): Promise<unknown> {
    return this.send('auth', authArguments(login, this.client.options?.username));
  }

  close(): void {
    this.end();
  }

  end(failure = new Failure('unknown', CLOSED)): void {
    if (this.hasEnded) return;
    this.ending.abort();
    this.authenticator?.forget(this);
    if (this.client.isOpen) this.client.destroy();
    this.listener.onEnd(failure);
  }

  private get hasEnded(): boolean {
    return this.ending.signal.aborted;
  }

  /**
   * A sentinel object goes on naming a primary that has come back as an empty replica. That would
   * answer every script that only reads, and say that each hold is gone.
   */
  private async endIfReplica(): Promise<void> {
    const hello = await this.send('hello', []).catch(() => undefined);
    if (helloField(hello, 'role') !== 'replica') return;
    this.onDemoted?.();
    this.end(new Failure('not sent', 'the server that the sentinels named is now a replica'));
  }

  private ask(request: () => Promise<unknown>): Promise<unknown> {
    if (this.hasEnded) return Promise.reject(new Failure('not sent', CLOSED));
    // node-redis reports a broken connection before it rejects the commands on it.
    return request().catch((error: Error) => {
      if (error.message.startsWith('READONLY')) this.onDemoted?.();
      throw this.hasEnded
        ? new Failure('unknown', CLOSED)
        : new Failure('rejected', withoutArguments(error));
    });
  }

  /** Version 5 skips a SUBSCRIBE to a channel whose UNSUBSCRIBE is still unanswered. */
  private inTurn(channel: string, request: () => Promise<unknown>): Promise<unknown> {
    const ask = (): Promise<unknown> => this.ask(request);
    const answer = this.turns.get(channel)?.then(ask, ask) ?? ask();
    this.turns.set(channel, answer);
    return answer.finally(() => this.turns.get(channel) === answer && this.turns.delete(channel));
  }

  private readonly onMessage = (message: string | string[] | null, channel: string): void =>
    this.listener.onMessage(channel, String(message ?? ''));

  private readonly onError = (error: Error): void => {
    const isReply = !('code' in error) && ERROR_REPLY.test(error.message);
    if (isReply) this.end(new Failure('rejected', withoutArguments(error)));
    else if (error.message === 'Socket closed unexpectedly') this.end();
    else this.end(new Failure('unknown', error));
  };

  private providerFor(
    { credentialsProvider: given, username }: Options,
    onProvided: LinkTarget['onProvided'],
  ): object | undefined {
    const { authenticator } = this;
    if (authenticator !== undefined) {
      const credentials = async (): Promise<object> => {
        const login = await authenticator.source.ask();
        if (!this.hasEnded) authenticator.keep(this, login);
        return { username: login.username ?? username, password: login.password };
      };
      return { type: 'async-credentials-provider', credentials };
    }
    const noted = (login: Password): Password => (onProvided(login), login);
    if (given?.type === 'async-credentials-provider') {
      return { type: given.type, credentials: async () => noted(await given.credentials()) };
    }
    if (given?.type !== 'streaming-credentials-provider') return given;
    // Version 5 would stay subscribed to a provider that answers after the link has ended.
    const subscribe: typeof given.subscribe = async (listener) => {
      const [credentials, subscription] = await given.subscribe({
        ...listener,
        onNext: (next) => listener.onNext(noted(next)),
      });
      if (!this.hasEnded) return [noted(credentials), subscription];
      subscription.dispose();
      throw new Error(CLOSED);
    };
    const onReAuthenticationError = (error: Error): void => given.onReAuthenticationError(error);
    return { type: given.type, subscribe, onReAuthenticationError };
  }
}
