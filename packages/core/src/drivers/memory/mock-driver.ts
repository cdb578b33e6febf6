import type { Redis } from 'ioredis';
import { type Driver, Failure, type Link, type LinkListener, type Runtime } from '../../driver.js';
import { soon } from '../../util/timers.js';
import { addressOf, copyOf } from '../ioredis/clients.js';
import { system } from '../system.js';

type Commands = Record<string, (...args: string[]) => Promise<unknown>>;

async function run(mock: Redis, command: string, args: string[]): Promise<unknown> {
  try {
    return await (mock as unknown as Commands)[command]?.(...args);
  } catch (error) {
    throw new Failure('rejected', (error as Error).message);
  }
}

/** ioredis-mock, which is always ready. */
class MockDriver implements Driver {
  readonly topology = 'memory';
  readonly address: string;
  readonly keyPrefix: string;
  readonly db = 0;
  readonly state = 'ready';
  readonly socket = this;
  readonly isOwn = false;
  readonly isNamed = false;
  private readonly mock: Redis;

  constructor(given: Redis) {
    this.address = addressOf(given);
    this.keyPrefix = given.options.keyPrefix ?? '';
    this.mock = this.keyPrefix === '' ? given : (copyOf(given) as Redis);
  }

  send(command: string, args: string[]): Promise<unknown> {
    return run(this.mock, command, args);
  }

  openLink(_: unknown, listener: LinkListener): Link {
    const copy = this.mock.duplicate();
    copy.on('message', (channel: string, message: unknown) =>
      listener.onMessage(channel, String(message)),
    );
    soon(() => listener.onReady());
    return {
      send: (command, args) => run(copy, command, args),
      subscribe: (channel) => run(copy, 'subscribe', [channel]),
      unsubscribe: (channel) => run(copy, 'unsubscribe', [channel]),
      close: () => copy.disconnect(),
    };
  }

  seeds(): string[] {
    return [];
  }

  connect(): void {}
  watch(): void {}
  close(): void {}
}

export function mockRuntime(mock: Redis): Runtime {
  return { ...system, openDriver: () => new MockDriver(mock) };
}
