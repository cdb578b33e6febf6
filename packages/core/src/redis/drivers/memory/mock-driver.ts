import { detach } from '../../../context/context.js';
import { type Driver, Failure, type Link, type LinkListener, type Runtime } from '../../driver.js';
import { soon } from '../../../util/timers.js';
import { system } from '../system.js';
import { AmbientClock } from './ambient-clock.js';
import { execute, type RedisMock, withoutKeyPrefix } from './ioredis-mock.js';

/** ioredis-mock, which is always ready. */
class MockDriver implements Driver {
  readonly topology = 'memory';
  readonly address: string;
  readonly keyPrefix: string;
  /** Each db of the mock has data of its own, and scripts cannot select another. */
  readonly db = 0;
  readonly state = 'ready';
  readonly socket = this;
  readonly isOwn = false;
  readonly isNamed = false;
  private readonly mock: RedisMock;

  constructor(given: RedisMock) {
    const { host, port, keyPrefix } = given.options;
    this.address = `${host}:${port} (ioredis-mock)`;
    this.keyPrefix = keyPrefix ?? '';
    this.mock = this.keyPrefix === '' ? given : withoutKeyPrefix(given);
  }

  send(command: string, args: string[]): Promise<unknown> {
    return execute(this.mock, command, args).catch((error: Error) => {
      throw new Failure('rejected', error.message);
    });
  }

  /** Bypasses the mock's SUBSCRIBE, whose messages would wait for a fake `process.nextTick`. */
  openLink(_: unknown, listener: LinkListener): Link {
    const { channels } = this.mock;
    const relays = new Map<string, (message: unknown) => void>();
    const unsubscribe = (channel: string): void => {
      const relay = relays.get(channel);
      if (relay !== undefined) channels.off(channel, relay);
      relays.delete(channel);
    };
    const subscribe = (channel: string): void => {
      // Deliver later, since the publisher's script is still running.
      const relay = (message: unknown): void =>
        detach(() => soon(() => listener.onMessage(channel, String(message))));
      unsubscribe(channel);
      relays.set(channel, relay);
      channels.on(channel, relay);
    };
    soon(() => listener.onReady());
    return {
      send: (command, args) => this.send(command, args),
      subscribe: (channel) => Promise.resolve(subscribe(channel)),
      unsubscribe: (channel) => Promise.resolve(unsubscribe(channel)),
      close: () => [...relays.keys()].forEach(unsubscribe),
    };
  }

  seeds(): string[] {
    return [];
  }

  connect(): void {}
  watch(): void {}

  close(): void {
    if (this.keyPrefix !== '') this.mock.disconnect();
  }
}

// All mock clients share one clock, since the members of a multi-lock may belong to different ones.
const clock = new AmbientClock();

export function mockRuntime(mock: object): Runtime {
  return { clock, random: system.random, openDriver: () => new MockDriver(mock as RedisMock) };
}
