import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Address, endpointOf } from './address.js';
import { FaultyProxy } from './proxy.js';
import { type Environment, RedisServer } from './redis-server.js';
import { PATIENCE, PROMPT_SYNC, swapWithoutLoss, untilInSync } from './replication.js';
import { type Deployment, type Split, unsupported } from './types.js';
import { until } from './until.js';

const NAME = 'leasehold';
const SENTINEL_COUNT = 3;
// Long enough that a busy machine does not cause a failover that nobody asked for.
const DOWN_AFTER = 10_000;
// Sentinels never promote a replica that seems to have been cut off for ten times this long. A step
// of its clock counts towards that.
const DOWN_AFTER_A_CRASH = 700;
// How often a sentinel asks each server for its role. Before Redis 7 that is fixed at ten seconds.
const INFO_PERIOD = 1_000;

/** Reads one field of a reply that alternates names and values. */
function factOf(facts: readonly string[], name: string): string | undefined {
  return facts[facts.indexOf(name) + 1];
}

function following({ host, port }: RedisServer): string[] {
  return ['--replicaof', host, String(port)];
}

/** Telling the sentinels of each other and of the replica saves seconds of discovery. */
function startSentinels(primary: RedisServer, replica: RedisServer): Promise<RedisServer[]> {
  return RedisServer.startGroup(SENTINEL_COUNT, (group) => {
    const peers = group.map((server) => ({ server, id: randomBytes(20).toString('hex') }));
    return group.map((self) => {
      const lines = [
        `monitor ${NAME} ${primary.host} ${primary.port} 1`,
        `down-after-milliseconds ${NAME} ${DOWN_AFTER}`,
        `failover-timeout ${NAME} 3000`,
        `known-replica ${NAME} ${replica.host} ${replica.port}`,
        ...peers.map(({ server, id }) =>
          server === self
            ? `myid ${id}`
            : `known-sentinel ${NAME} ${server.host} ${server.port} ${id}`,
        ),
      ];
      const file = join(self.directory, 'sentinel.conf');
      writeFileSync(file, lines.map((line) => `sentinel ${line}\n`).join(''));
      return [file, '--sentinel'];
    });
  });
}

/** A primary, a replica and three sentinels. */
export class SentinelDeployment implements Deployment {
  readonly address: Address & { topology: 'sentinel' };
  readonly moveSlot = unsupported('slots');
  readonly beginSlotMove = unsupported('slots');

  private constructor(
    readonly servers: readonly RedisServer[],
    private readonly sentinels: readonly RedisServer[],
  ) {
    this.address = { topology: 'sentinel', name: NAME, sentinels: sentinels.map(endpointOf) };
  }

  static async start(environment?: Environment): Promise<SentinelDeployment> {
    const primary = await RedisServer.start(PROMPT_SYNC, environment);
    const replica = await RedisServer.start(PROMPT_SYNC, environment);
    await replica.call('replicaof', primary.host, primary.port);
    await untilInSync(primary, replica);
    const sentinels = await startSentinels(primary, replica);
    await Promise.allSettled(
      sentinels.map((sentinel) => sentinel.call('sentinel', 'debug', 'info-period', INFO_PERIOD)),
    );
    return new SentinelDeployment([primary, replica], sentinels);
  }

  async primaries(): Promise<RedisServer[]> {
    return [await this.primaryOf()];
  }

  primaryOf(): Promise<RedisServer> {
    return this.primaryNamedBy(this.leader);
  }

  /** Waits until every sentinel has seen it as one. Any that has not would undo its promotion. */
  async replicaOf(): Promise<RedisServer> {
    const primary = await this.primaryOf();
    for (const sentinel of this.sentinels) {
      await until(async () => {
        const [facts = []] = await sentinel.call<string[][]>('sentinel', 'replicas', NAME);
        return factOf(facts, 'role-reported') === 'slave' && factOf(facts, 'runid') !== '';
      }, PATIENCE);
    }
    return this.servers.find((server) => server !== primary) as RedisServer;
  }

  async throughProxy(): Promise<{ address: Address; proxy: FaultyProxy }> {
    const proxy = await FaultyProxy.start(...this.servers);
    return { address: { ...this.address, natMap: proxy.natMap }, proxy };
  }

  async restartEmpty(): Promise<void> {
    const [primary, replica] = [await this.primaryOf(), await this.replicaOf()];
    await replica.kill();
    await primary.restart();
    await replica.restart(following(primary));
    await untilInSync(primary, replica);
  }

  async powerOff(): Promise<() => Promise<void>> {
    const primary = await this.primaryOf();
    const replica = this.servers.find((server) => server !== primary) as RedisServer;
    await Promise.all([...this.sentinels, ...this.servers].map((server) => server.kill()));
    return async () => {
      await primary.restart();
      await replica.restart(following(primary));
      await untilInSync(primary, replica);
      await Promise.all(this.sentinels.map((sentinel) => sentinel.revive()));
    };
  }

  async failOver(): Promise<void> {
    const [old, heir] = [await this.primaryOf(), await this.replicaOf()];
    await old.kill();
    // Give only one sentinel a short timeout, so that the vote cannot be split.
    await this.setDownAfter(DOWN_AFTER_A_CRASH);
    await this.untilNamed(heir, this.leader);
    // It may need a second to connect to the new primary, and would meanwhile take that for dead too.
    await this.setDownAfter(DOWN_AFTER);
    await this.untilPromoted(heir);
    await old.restart(following(heir));
    await untilInSync(heir, old);
    await this.untilSettled(heir);
  }

  async failOverGracefully(): Promise<void> {
    const [old, heir] = [await this.primaryOf(), await this.replicaOf()];
    await swapWithoutLoss(old, heir, async () => {
      await this.promote(heir);
      await old.call('replicaof', heir.host, heir.port);
    });
  }

  /** The sentinels would depose the old primary themselves after some eight seconds. */
  async split(): Promise<Split> {
    const [old, heir] = [await this.primaryOf(), await this.replicaOf()];
    await this.promote(heir);
    return {
      depose: () => old.call('replicaof', heir.host, heir.port),
      rejoin: () => untilInSync(heir, old).then(() => this.untilSettled(heir)),
    };
  }

  async stop(): Promise<void> {
    await Promise.all([...this.sentinels, ...this.servers].map((server) => server.stop()));
  }

  private get leader(): RedisServer {
    return this.sentinels[0] as RedisServer;
  }

  private async primaryNamedBy(sentinel: RedisServer): Promise<RedisServer> {
    const [, port] = await sentinel.call<string[]>('sentinel', 'get-master-addr-by-name', NAME);
    return this.servers.find((server) => server.port === Number(port)) as RedisServer;
  }

  /**
   * Sentinels name the new primary before the failover is over, but node-redis waits for its end.
   */
  private async untilSettled(heir: RedisServer): Promise<void> {
    for (const sentinel of this.sentinels) {
      await until(async () => {
        const facts = await sentinel.call<string[]>('sentinel', 'master', NAME);
        return factOf(facts, 'port') === String(heir.port) && factOf(facts, 'flags') === 'master';
      }, PATIENCE);
    }
  }

  private async promote(heir: RedisServer): Promise<void> {
    // It is refused until the sentinel has heard from the replica.
    await until(() => this.leader.call('sentinel', 'failover', NAME).catch(() => ''), PATIENCE);
    await this.untilPromoted(heir);
  }

  private async untilPromoted(heir: RedisServer): Promise<void> {
    for (const sentinel of this.sentinels) await this.untilNamed(heir, sentinel);
  }

  private async untilNamed(heir: RedisServer, sentinel: RedisServer): Promise<void> {
    await until(async () => (await this.primaryNamedBy(sentinel)) === heir, PATIENCE);
  }

  private async setDownAfter(time: number): Promise<void> {
    await this.leader.call('sentinel', 'set', NAME, 'down-after-milliseconds', time);
  }
}
