import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Address, endpointOf } from './address.js';
import { BUS_OFFSET } from './ports.js';
import { FaultyProxy } from './proxy.js';
import { RedisServer } from './redis-server.js';
import { isPrimary, PATIENCE, PROMPT_SYNC, swapWithoutLoss, untilInSync } from './replication.js';
import { SLOT_COUNT, untilClusterIsUp } from './slots.js';
import {
  type Deployment,
  type DeploymentOptions,
  type SlotMove,
  type Split,
  unsupported,
} from './types.js';
import { until } from './until.js';

const PRIMARY_COUNT = 3;
// The node timeout is long enough that a busy machine does not cause a failover.
const NODE_ARGUMENTS = ['--cluster-enabled', 'yes', '--cluster-node-timeout', '10000'];

type SlotRange = [first: number, last: number, primary: [host: string, port: number]];

function idOf(server: RedisServer): string {
  return String(server.port).padStart(40, '0');
}

/** Node `n` and node `n + 3` serve the same slots. Writing that down saves seconds of gossip. */
function writeLayout(servers: readonly RedisServer[]): void {
  const firstSlot = (shard: number): number => Math.round((shard * SLOT_COUNT) / PRIMARY_COUNT);
  for (const self of servers) {
    const lines = servers.map((server, index) => {
      const shard = index % PRIMARY_COUNT;
      const where = `${idOf(server)} ${server.host}:${server.port}@${server.port + BUS_OFFSET}`;
      // Valkey aborts at the first SPUBLISH without this. Before Redis 7.2 it does no harm.
      const shardId = `,,shard-id=${idOf(servers[shard] as RedisServer)}`;
      const role =
        index === shard
          ? `master - 0 0 ${shard + 1} connected ${firstSlot(shard)}-${firstSlot(shard + 1) - 1}`
          : `slave ${idOf(servers[shard] as RedisServer)} 0 0 0 connected`;
      return `${where}${shardId} ${server === self ? 'myself,' : ''}${role}\n`;
    });
    const epochs = `vars currentEpoch ${PRIMARY_COUNT} lastVoteEpoch 0\n`;
    writeFileSync(join(self.directory, 'nodes.conf'), lines.join('') + epochs);
  }
}

/** Three primaries, with or without a replica each. */
export class ClusterDeployment implements Deployment {
  readonly address: Address & { topology: 'cluster' };

  /** The old primary during a split. Its view of the cluster is ignored. */
  private stranded: RedisServer | undefined;

  private constructor(readonly servers: readonly RedisServer[]) {
    this.address = { topology: 'cluster', nodes: servers.map(endpointOf) };
  }

  static async start(options: DeploymentOptions): Promise<ClusterDeployment> {
    const { replicas, environment, nodeArguments = [] } = options;
    const argumentsFor = (group: RedisServer[]): string[][] => {
      writeLayout(group);
      return group.map(() => [...NODE_ARGUMENTS, ...PROMPT_SYNC, ...nodeArguments]);
    };
    const count = PRIMARY_COUNT * (replicas ? 2 : 1);
    const servers = await RedisServer.startGroup(count, argumentsFor, environment);
    const cluster = new ClusterDeployment(servers);
    await cluster.untilServing();
    return cluster;
  }

  async primaries(): Promise<RedisServer[]> {
    const ranges = await this.witness.call<SlotRange[]>('cluster', 'slots');
    return this.servers.filter(({ port }) => ranges.some((range) => range[2][1] === port));
  }

  async primaryOf(key = ''): Promise<RedisServer> {
    return this.ownerOf(await this.slotOf(key), this.witness);
  }

  async replicaOf(key = ''): Promise<RedisServer> {
    return this.partnerOf(await this.primaryOf(key)) ?? unsupported('replica')();
  }

  async throughProxy(): Promise<{ address: Address; proxy: FaultyProxy }> {
    const proxy = await FaultyProxy.start(...this.servers);
    const { natMap } = proxy;
    return { address: { topology: 'cluster', nodes: Object.values(natMap), natMap }, proxy };
  }

  /** Takes two seconds, for which Redis keeps a restarted primary from serving. */
  async restartEmpty(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.kill()));
    writeLayout(this.servers);
    await Promise.all(this.servers.map((server) => server.restart()));
    await this.untilServing();
  }

  async powerOff(): Promise<() => Promise<void>> {
    await Promise.all(this.servers.map((server) => server.kill()));
    return () => this.restartEmpty();
  }

  async failOver(key = ''): Promise<void> {
    const [old, heir] = [await this.primaryOf(key), await this.replicaOf(key)];
    await old.kill();
    await this.promote(heir, key);
    await old.restart();
    await this.untilServing();
  }

  async failOverGracefully(key = ''): Promise<void> {
    const [old, heir] = [await this.primaryOf(key), await this.replicaOf(key)];
    await swapWithoutLoss(old, heir, () => this.promote(heir, key));
  }

  async split(key = ''): Promise<Split> {
    const [old, heir] = [await this.primaryOf(key), await this.replicaOf(key)];
    // A node ignores the claims of one that it has forgotten, for a minute or until it restarts.
    await old.call('cluster', 'forget', idOf(heir));
    this.stranded = old;
    await this.promote(heir, key);
    return {
      depose: () => old.kill(),
      rejoin: async () => {
        await old.restart();
        await until(async () => !(await isPrimary(old)), PATIENCE);
        this.stranded = undefined;
        await this.untilServing();
      },
    };
  }

  async moveSlot(key: string): Promise<void> {
    await (await this.beginSlotMove(key)).finish();
  }

  async beginSlotMove(key: string): Promise<SlotMove> {
    const slot = await this.slotOf(key);
    const source = await this.primaryOf(key);
    const others = (await this.primaries()).filter((server) => server !== source);
    const target = others[slot % others.length] as RedisServer;
    await target.call('cluster', 'setslot', slot, 'importing', idOf(source));
    await source.call('cluster', 'setslot', slot, 'migrating', idOf(target));

    const moveKeys = async (...keys: string[]): Promise<void> => {
      await source.call('migrate', target.host, target.port, '', 0, PATIENCE, 'keys', ...keys);
    };
    const finish = async (): Promise<void> => {
      for (;;) {
        const keys = await source.call<string[]>('cluster', 'getkeysinslot', slot, 1_000);
        if (keys.length === 0) break;
        await moveKeys(...keys);
      }
      await this.untilEpochsAgree();
      for (const server of new Set([target, source, ...others])) {
        await server.call('cluster', 'setslot', slot, 'node', idOf(target));
      }
      await this.untilOwned(slot, target);
    };
    return { moveKeys, finish };
  }

  async stop(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.stop()));
  }

  private get running(): RedisServer[] {
    return this.servers.filter((server) => server.isRunning && server !== this.stranded);
  }

  private get witness(): RedisServer {
    return this.running[0] as RedisServer;
  }

  private partnerOf(server: RedisServer): RedisServer | undefined {
    return this.servers[(this.servers.indexOf(server) + PRIMARY_COUNT) % (PRIMARY_COUNT * 2)];
  }

  private slotOf(key: string): Promise<number> {
    return this.witness.call('cluster', 'keyslot', key);
  }

  private async ownerOf(slot: number, witness: RedisServer): Promise<RedisServer> {
    const ranges = await witness.call<SlotRange[]>('cluster', 'slots');
    const range = ranges.find(([first, last]) => first <= slot && slot <= last);
    return this.servers.find(({ port }) => port === range?.[2][1]) as RedisServer;
  }

  /**
   * Promotes by takeover, since Redis allows a shard an election only once in several node
   * timeouts.
   */
  private async promote(heir: RedisServer, key: string): Promise<void> {
    await this.untilEpochsAgree();
    await heir.call('cluster', 'failover', 'takeover');
    await this.untilOwned(await this.slotOf(key), heir);
  }

  /** A node that claims slots without a vote must know the highest epoch, or its claim may lose. */
  private async untilEpochsAgree(): Promise<void> {
    const epochOf = async (server: RedisServer): Promise<string | undefined> =>
      /current_epoch:(\d+)/.exec(await server.call('cluster', 'info'))?.[1];
    await until(
      async () => new Set(await Promise.all(this.running.map(epochOf))).size === 1,
      PATIENCE,
    );
  }

  private async untilOwned(slot: number, owner: RedisServer): Promise<void> {
    for (const server of this.running) {
      await until(async () => (await this.ownerOf(slot, server)) === owner, PATIENCE);
    }
  }

  private async untilServing(): Promise<void> {
    for (const server of this.servers) await untilClusterIsUp(server);
    for (const server of this.servers) {
      const partner = this.partnerOf(server);
      if (partner && !(await isPrimary(server))) await untilInSync(partner, server);
    }
  }
}
