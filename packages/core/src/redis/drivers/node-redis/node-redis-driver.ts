import { SilenceWatch } from '@leasehold/pubsub';
import { detach } from '../../../context/context.js';
import { runNeutral } from '../../../context/neutral.js';
import {
  CLOSED,
  type Driver,
  type DriverListener,
  type DriverOptions,
  Failure,
  type LinkListener,
  type LinkOptions,
  type Logins,
} from '../../driver.js';
import { inBackground, type Timed } from '../../../util/timers.js';
import { Authenticator } from '../authenticator.js';
import { type Directions, directionsTo } from '../location/directions.js';
import type { Password } from '../location/location.js';
import { CLIENT_IS_CLOSED, CLIENT_IS_NOT_OPEN, CLIENT_WAS_NEVER_CONNECTED } from '../messages.js';
import { MappedAddresses, parseNode } from '../nodes.js';
import { NodeRedisLink } from './link.js';
import type { UsersClient } from './users-client.js';
import type { Client } from './shapes.js';

/**
 * node-redis 5 or 6. Commands go over a link that is replaced when it ends, never over the user's
 * connection: a sentinel object resends unseen, and a client keeps commands for its next socket.
 */
export class NodeRedisDriver implements Driver {
  readonly topology: Driver['topology'];
  readonly address: string;
  readonly keyPrefix: string;
  readonly isOwn = true;
  readonly isNamed = false;
  socket: NodeRedisLink | undefined;
  /** The server that `socket` leads to. */
  private primary = '';
  private readonly authenticator: Authenticator | undefined;
  private readonly mapped = new MappedAddresses();
  private listener: DriverListener | undefined;
  /** The latest login from the `credentialsProvider` of the user's client. */
  private provided: Password | undefined;
  private fixedDb: number | undefined;
  private nextPoll: Timed | undefined;
  private polls = 0;
  private unanswered = 0;
  private answerCount = 0;
  private readonly silence: SilenceWatch;
  private wasOpen: boolean;
  private closed = false;

  constructor(
    private readonly usersClient: UsersClient,
    private readonly options: DriverOptions,
  ) {
    this.topology = usersClient.topology;
    this.address = usersClient.address;
    this.keyPrefix = usersClient.location().keyPrefix;
    this.wasOpen = usersClient.given.isOpen;
    this.silence = new SilenceWatch(inBackground(options.timers.clock), options.responseTimeout, {
      isWaiting: () => this.unanswered > 0 || !this.socket?.isReady(),
      received: () => this.answerCount,
      onSilent: (reason) => {
        usersClient.recheckPrimary?.();
        this.socket?.end(new Failure('unknown', reason));
      },
    });
    this.authenticator = Authenticator.of(options, (error) =>
      options.report(error instanceof Failure ? error : new Failure('not sent', error)),
    );
  }

  get db(): number {
    return this.fixedDb ?? this.usersClient.db();
  }

  get state(): Driver['state'] {
    const { usersClient, socket } = this;
    // With `credentials`, the user's client need not be open, as it may have no password of its
    // own. A sentinel object must be, since it finds the primary.
    const isSpare = this.authenticator !== undefined && this.topology !== 'sentinel';
    const isUsable = usersClient.given.isOpen || (isSpare && usersClient.template());
    if (this.closed || !isUsable) return 'ended';
    const isReady =
      this.topology === 'cluster'
        ? usersClient.template()
        : socket?.isReady() && this.primary === usersClient.primary();
    return isReady ? 'ready' : 'not ready';
  }

  get whyEnded(): string {
    const { socketEpoch } = this.usersClient.given as Partial<Client>;
    if (socketEpoch === 0) return CLIENT_WAS_NEVER_CONNECTED;
    // A cluster or a sentinel keeps no trace of having been open.
    return socketEpoch || this.wasOpen ? CLIENT_IS_CLOSED : CLIENT_IS_NOT_OPEN;
  }

  send(command: string, args: string[]): Promise<unknown> {
    const { socket } = this;
    if (socket === undefined || this.state !== 'ready') {
      return Promise.reject(new Failure('not sent', CLOSED));
    }
    this.unanswered++;
    this.silence.start();
    const answer = socket.send(command, args);
    answer.then(this.onAnswered, this.onSettled);
    return answer;
  }

  /** Connects if need be. While a request waits, the listener calls this again after each poll. */
  connect(): void {
    const { usersClient, options } = this;
    if (this.nextPoll !== undefined || this.state !== 'not ready') return;
    this.nextPoll = options.timers.after(options.timers.backOff(this.polls++), this.onPoll);
    if (this.topology === 'cluster' || usersClient.template() === undefined) return;
    if (this.primary !== usersClient.primary()) this.socket?.close();
    if (this.socket === undefined) this.openSocket();
  }

  watch(listener: DriverListener | undefined): void {
    this.listener = listener;
  }

  openLink({ node, db, isPlain, needsResp2 }: LinkOptions, listener: LinkListener): NodeRedisLink {
    const template = this.usersClient.template();
    if (template === undefined) throw new Failure('not sent', 'no server is known yet');
    this.wasOpen = true;
    // Fix the db now, so that a later select() does not separate holds from their keys.
    this.fixedDb = this.db;
    const name = isPlain ? undefined : this.options.connectionName;
    const onDemoted = this.usersClient.recheckPrimary;
    const target = {
      template,
      node: node || this.usersClient.primary(),
      seed: this.topology === 'address' ? parseNode(this.usersClient.primary()).host : undefined,
      db,
      name,
      needsResp2,
      onDemoted,
      onProvided: this.onProvided,
    };
    return detach(() => new NodeRedisLink(target, listener, this.authenticator));
  }

  seeds(): string[] {
    return this.usersClient.seeds();
  }

  locate(node: string): string {
    return this.mapped.note(node, this.usersClient.locate?.(node) ?? node);
  }

  leavePrimary(socket: unknown): void {
    if (socket === this.socket) this.socket?.close();
  }

  /**
   * Includes the primary, since the worker connects straight to it if the sentinels are not known.
   */
  get route(): string {
    const password = this.login?.password ?? this.usersClient.template()?.options?.password;
    return `${this.usersClient.primary()} ${password}`;
  }

  get logins(): Logins | undefined {
    if (this.authenticator !== undefined) return this.authenticator.source;
    const provider = this.usersClient.template()?.options?.credentialsProvider;
    if (provider?.type !== 'async-credentials-provider') return undefined;
    const ask = async (): Promise<void> =>
      this.onProvided(await runNeutral(() => provider.credentials()));
    return { isOpenEnded: true, ask };
  }

  describe(clusterNodes: string[]): Directions {
    const { usersClient, db, mapped, login } = this;
    // Fetch the template now. If there is none yet, `route` changes later and this is called again.
    usersClient.template();
    const known =
      this.topology === 'cluster' ? [...usersClient.seeds(), ...clusterNodes] : clusterNodes;
    return directionsTo({ ...usersClient.location(), db }, { clusterNodes: known, mapped, login });
  }

  close(): void {
    this.closed = true;
    if (this.nextPoll !== undefined) this.options.timers.cancel(this.nextPoll);
    this.authenticator?.close();
    this.socket?.close();
  }

  private get login(): Password | undefined {
    return this.authenticator?.source.latest ?? this.provided;
  }

  private openSocket(): void {
    this.primary = this.usersClient.primary();
    const onReady = (): void => {
      this.silence.stop();
      this.listener?.onChange();
    };
    this.socket = this.openLink(
      { node: this.primary, db: this.db, isPlain: true },
      { onReady, onMessage: () => undefined, onEnd: this.onEnd },
    );
    this.silence.start();
  }

  private readonly onProvided = (login: Password): void => {
    this.provided = login;
  };

  private readonly onPoll = (): void => {
    this.nextPoll = undefined;
    this.listener?.onChange();
  };

  private readonly onEnd = (failure: Failure): void => {
    this.socket = undefined;
    this.silence.stop();
    if (this.closed) return;
    if (failure.message !== CLOSED) this.options.report(failure);
    this.listener?.onError(failure);
    this.listener?.onChange();
  };

  private readonly onSettled = (): void => {
    this.unanswered--;
    this.answerCount++;
  };

  private readonly onAnswered = (): void => {
    this.polls = 0;
    this.onSettled();
  };
}
