import {
  CLOSED,
  type Driver,
  type DriverListener,
  type DriverOptions,
  Failure,
  type Link,
  type LinkListener,
} from '@leasehold/core/dist/internal.js';
import type { Clock, Timer } from '@leasehold/watchdog';
import type { Deployment } from '../redis/deployment.js';
import { plain, Refusal, type Reply } from '../redis/reply.js';
import type { Request } from '../redis/request.js';
import type { Process } from '../world/process.js';
import type { World } from '../world/world.js';
import type { Connection } from './connection.js';

// As in the ioredis driver, a connection is dropped after this many looks that find it silent.
const LOOKS = 4;
const FIRST_RECONNECT_PAUSE = 10;
const LONGEST_RECONNECT_PAUSE = 200;

/** Settles a command with a reply, or with none, as unknown. */
type Settle = (reply?: Reply) => void;

function settled(start: (settle: Settle) => void): Promise<unknown> {
  return new Promise((resolve, reject) =>
    start((reply) => {
      if (reply === undefined) reject(new Failure('unknown', CLOSED));
      else if (reply instanceof Refusal) reject(new Failure('rejected', reply.text));
      else resolve(plain(reply));
    }),
  );
}

/** A Redis client on the simulated network. It reconnects, and by the plan, resends or gives up. */
export class SimulatedDriver implements Driver {
  readonly topology: Driver['topology'];
  readonly address: string;
  readonly isNamed: boolean;
  readonly keyPrefix = '';
  readonly db = 0;
  readonly isOwn = true;
  state: Driver['state'] = 'not ready';
  socket: Connection | undefined;
  private readonly clock: Clock;
  private readonly unanswered = new Map<Request, Settle>();
  private listener: DriverListener | undefined;
  private silenceTimer: Timer | undefined;
  private reconnectTimer: Timer | undefined;
  private failures = 0;

  constructor(
    private readonly world: World,
    private readonly process: Process,
    private readonly deployment: Deployment,
    private readonly options: DriverOptions,
  ) {
    this.topology = world.plan.driver.topology;
    this.isNamed = world.plan.driver.isNamed;
    this.address = deployment.name;
    this.clock = options.timers.clock;
  }

  send(command: string, args: string[]): Promise<unknown> {
    if (this.state === 'ended') return Promise.reject(new Failure('not sent', CLOSED));
    if (this.state !== 'ready') throw new Error('The driver was sent a command while not ready');
    return settled((settle) => this.write(this.request(command, args), settle));
  }

  connect(): void {
    if (this.socket === undefined && this.state !== 'ended') this.open();
  }

  watch(listener: DriverListener | undefined): void {
    this.listener = listener;
  }

  openLink(_: unknown, listener: LinkListener): Link {
    const connection = this.world.network.connect(this.process, this.deployment, listener);
    const send = (command: string, args: string[]): Promise<unknown> =>
      settled((settle) => connection.send(this.request(command, args), settle));
    return {
      send,
      subscribe: (channel) => send('subscribe', [channel]),
      unsubscribe: (channel) => send('unsubscribe', [channel]),
      close: () => connection.close(),
    };
  }

  seeds(): string[] {
    return [];
  }

  leavePrimary(socket: unknown): void {
    if (socket === this.socket && this.state === 'ready') this.drop('it leads to a replica');
  }

  close(): void {
    this.state = 'ended';
    this.socket?.close();
    this.clock.clearTimeout(this.silenceTimer);
    this.clock.clearTimeout(this.reconnectTimer);
    this.failUnanswered();
  }

  private request(command: string, args: string[]): Request {
    // The connection's name holds the real process id and host, which would make traces differ.
    const words = args.map((arg) => arg.replaceAll(this.options.connectionName, 'its-name'));
    return { words: [command, ...words], sender: this.process.main, sentAt: this.world.loop.now };
  }

  private write(request: Request, settle: Settle): void {
    this.unanswered.set(request, settle);
    this.socket?.send(request, (reply) => {
      this.unanswered.delete(request);
      settle(reply);
    });
    if (this.silenceTimer === undefined) this.watchSilence();
  }

  private open(): void {
    this.socket = this.world.network.connect(this.process, this.deployment, {
      onReady: () => {
        this.state = 'ready';
        this.failures = 0;
        // Redis may refuse a resent request though its first copy ran, so the outcome is unknown.
        for (const [request, settle] of [...this.unanswered]) {
          this.write(request, (reply) => settle(reply instanceof Refusal ? undefined : reply));
        }
        this.listener?.onChange();
      },
      onMessage: () => undefined,
      onEnd: ({ message }) => this.drop(message),
    });
    this.watchSilence();
  }

  private drop(why: string): void {
    const wasReady = this.state === 'ready';
    const pause = Math.min(FIRST_RECONNECT_PAUSE * 2 ** this.failures++, LONGEST_RECONNECT_PAUSE);
    this.world.trace.add(this.process.name, `will reconnect to ${this.address}: ${why}`);
    this.state = 'not ready';
    this.socket?.close();
    this.clock.clearTimeout(this.silenceTimer);
    this.reconnectTimer = this.clock.setTimeout(() => this.open(), pause);
    if (!this.world.plan.driver.resends) this.failUnanswered();
    if (!wasReady) this.listener?.onError(new Failure('not sent', why));
    this.listener?.onChange();
  }

  private failUnanswered(): void {
    for (const settle of this.unanswered.values()) settle();
    this.unanswered.clear();
  }

  private watchSilence(silentLooks = 0): void {
    const heard = this.socket?.heard;
    this.silenceTimer = this.clock.setTimeout(() => {
      this.silenceTimer = undefined;
      if (this.state === 'ready' && this.unanswered.size === 0) return;
      if (this.socket?.heard !== heard) this.watchSilence();
      else if (silentLooks + 1 < LOOKS) this.watchSilence(silentLooks + 1);
      else this.drop('it is silent');
    }, this.options.responseTimeout / LOOKS);
  }
}
