// Other clients of the same names, written from docs/data-format.md. They talk straight to the
// primary, since it is not their handling of the network that is on trial.
import { FOREIGN } from '../ledger/ledger.js';
import type { Resource } from '../ledger/resource.js';
import type { Reply } from '../redis/reply.js';
import { Session } from '../redis/session.js';
import type { Scheduled } from '../world/loop.js';
import { DRIFT } from '../world/process.js';
import type { Task } from './task.js';
import { trustLease } from './trusted-lease.js';
import type { Turn } from './workload.js';

interface Protocol {
  /** Lua that answers 0 for a grant, or else how long to sleep. ARGV: owner, lease. */
  readonly acquire: string;
  /** ARGV: owner, channel. */
  readonly release: string;
  /** What its channel's name starts with, if it listens for releases. */
  readonly channel?: string;
}

export const REDISSON: Protocol = {
  acquire: `local left = redis.call('pttl', KEYS[1])
    if left ~= -2 then return left + 1 end
    redis.call('hset', KEYS[1], ARGV[1], '1')
    redis.call('pexpire', KEYS[1], ARGV[2])
    return 0`,
  release: `if redis.call('hdel', KEYS[1], ARGV[1]) == 1 then redis.call('publish', ARGV[2], '0') end`,
  channel: 'redisson_lock__channel',
};

export const REDISSON_WRITER: Protocol = {
  acquire: `local left = redis.call('pttl', KEYS[1])
    if left ~= -2 then return left + 1 end
    redis.call('hset', KEYS[1], 'mode', 'write', ARGV[1] .. ':write', '1')
    redis.call('pexpire', KEYS[1], ARGV[2])
    return 0`,
  release: `if redis.call('hexists', KEYS[1], ARGV[1] .. ':write') == 1 then
      redis.call('del', KEYS[1])
      redis.call('publish', ARGV[2], '1')
    end`,
  channel: 'redisson_rwlock',
};

/** It polls, and releases without a word. */
export const SET_NX: Protocol = {
  acquire: `return redis.call('set', KEYS[1], ARGV[1], 'nx', 'px', ARGV[2]) and 0 or 100`,
  release: `if redis.call('get', KEYS[1]) == ARGV[1] then redis.call('del', KEYS[1]) end`,
};

const RETRY_PAUSE = 50;

class Foreigner {
  private readonly owner: string;
  private readonly channel: string;

  constructor(
    private readonly task: Task,
    private readonly protocol: Protocol,
    private readonly resource: Resource,
  ) {
    this.owner = `${FOREIGN}-${task.random.uuid()}:1`;
    this.channel = `${protocol.channel ?? ''}:{${resource.name}}`;
  }

  async takeTurn(): Promise<void> {
    const { task, protocol, resource, owner } = this;
    const { ledger, loop } = task.world;
    const lease = task.lease();
    const label = `${FOREIGN} lock(${resource.name}, lease ${lease})`;
    const call = ledger.begin({
      thread: task,
      label,
      resources: [resource],
      wait: Infinity,
      weight: resource.traits.capacity,
    });
    for (let pause; (pause = this.run(protocol.acquire, String(lease))) !== 0;) {
      // Its own slow clock must not look like a wake-up that the product has lost.
      await this.sleep(typeof pause === 'number' ? pause * (1 - DRIFT) : RETRY_PAUSE);
    }
    const held = trustLease(ledger, call, resource, owner, loop.now + lease);
    await task.work();
    while (!this.canReachRedis) await task.process.sleep(RETRY_PAUSE);
    await ledger.release(held, () => Promise.resolve(this.run(protocol.release, this.channel)));
  }

  private get canReachRedis(): boolean {
    const { isUp, database } = this.resource.deployment.primary;
    return isUp && database.refusal === undefined;
  }

  /** Gives nothing while Redis is out of reach. */
  private run(script: string, argument: string): Reply | undefined {
    const { primary } = this.resource.deployment;
    const words = ['eval', script, '1', this.resource.name, this.owner, argument];
    const request = { words, sender: this.task.process, sentAt: this.task.world.loop.now };
    return this.canReachRedis ? primary.execute(request) : undefined;
  }

  /** A message ends it early, and so does the loss of its subscription. */
  private sleep(longest: number): Promise<void> {
    const { process, world } = this.task;
    return new Promise((resolve) => {
      const wakeIn = (delay: number): Scheduled => process.setTimeout(wake, delay);
      const wakeSoon = (): unknown => timers.push(wakeIn(process.packetDelay()));
      const peer = { onReply: wakeSoon, onMessage: wakeSoon, onKilled: wakeSoon };
      const session = new Session(this.resource.deployment.primary, world.loop, peer);
      const wake = (): void => {
        for (const timer of timers) timer.cancel();
        session.close();
        resolve();
      };
      const timers = [wakeIn(longest)];
      if (this.protocol.channel) session.channels.add(this.channel);
    });
  }
}

export function takeAsForeigner(task: Task, protocol: Protocol, resource: Resource): Promise<void> {
  return new Foreigner(task, protocol, resource).takeTurn();
}

/** Has another client take some of the turns. */
export function withForeigner(protocol: Protocol, resource: Resource, turn: Turn): Turn {
  return (task) =>
    task.tends('foreign parties', 0.2) ? takeAsForeigner(task, protocol, resource) : turn(task);
}
