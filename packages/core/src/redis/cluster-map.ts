import type { Cluster, Redis, RedisOptions } from 'ioredis';

// Each refresh costs a connection and a pass over all slots.
const REFRESH_PAUSE = 100;

/** Which node, as `host:port`, serves each slot. It follows an ioredis cluster's discovery. */
export class ClusterMap {
  /** What MOVED answers have said since the last refresh. */
  private readonly moves = new Map<number, string>();
  private refreshTimer: NodeJS.Timeout | undefined;
  private isStale = false;

  constructor(private readonly cluster: Cluster) {}

  /** Empty if no node is known to serve the slot. */
  primaryOf(slot: number): string {
    return this.moves.get(slot) ?? this.cluster.slots[slot]?.[0] ?? '';
  }

  /** Where to reach a node that another, `from`, has named. An empty host means the same host. */
  locate(announced: string, from: string): string {
    const node = announced.startsWith(':') ? endpointOf(from).host + announced : announced;
    const { natMap } = this.cluster.options;
    const mapped = typeof natMap === 'function' ? natMap(node) : natMap?.[node];
    return mapped ? `${mapped.host}:${mapped.port}` : node;
  }

  onMoved(slot: number, node: string): void {
    this.moves.set(slot, node);
    this.refresh();
  }

  /** Looks again now, or as soon as the last look is old enough. */
  refresh(): void {
    this.isStale = true;
    if (this.refreshTimer !== undefined || this.cluster.status !== 'ready') return;
    this.isStale = false;
    this.refreshTimer = setTimeout(() => {
      this.refreshTimer = undefined;
      if (this.isStale) this.refresh();
    }, REFRESH_PAUSE).unref();
    this.cluster.refreshSlotsCache((error) => {
      if (!error) this.moves.clear();
    });
  }

  /** A new connection to a node, or to any node if none is named. Throws if none is known. */
  open(node: string, overrides: RedisOptions): Redis {
    const known = this.cluster.nodes();
    const template =
      known.find((each) => nameOf(each) === node) ??
      known[Math.floor(Math.random() * known.length)];
    if (template === undefined) throw new Error('no node of the cluster is known');
    return template.duplicate({ ...overrides, ...endpointOf(node || nameOf(template)) });
  }

  /** Whether a node says that it is a replica, or has left the map, as a new replica can. */
  async isDemoted(node: string): Promise<boolean> {
    const redis = this.cluster.nodes().find((each) => nameOf(each) === node);
    if (redis === undefined) return true;
    const info = await redis.info('replication').catch(() => undefined);
    return info?.includes('role:slave') ?? false;
  }

  close(): void {
    clearTimeout(this.refreshTimer);
  }
}

function nameOf({ options }: Redis): string {
  return `${options.host}:${options.port}`;
}

function endpointOf(node: string): { host: string; port: number } {
  const colon = node.lastIndexOf(':');
  return { host: node.slice(0, colon), port: Number(node.slice(colon + 1)) };
}
