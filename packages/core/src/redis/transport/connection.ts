import type { PubSubMode, ReplicaOptions } from '../../api/settings.js';
import type { Driver, DriverListener, Link, LinkListener } from '../driver.js';
import type { Settings } from '../../api/options/settings.js';
import { slotOf } from '../protocol/slots.js';
import type { Timers } from '../../util/timers.js';
import { ClusterMap } from './cluster-map.js';
import { CLUSTER, type Endpoint, SERVER, SHARDED, UNKNOWN } from './endpoint.js';
import { NodeLink } from './node-link.js';
import { Reconnects } from './reconnects.js';
import { ReplicaWatch } from './replica-watch.js';
import { ProbeScheduler } from './probe-scheduler.js';

/** What prelude.lua publishes with. */
const PUBLISH_COMMANDS = { auto: 'auto', classic: 'publish', sharded: 'spublish' };
// Requests wait this share of `responseTimeout` for the probe, and keep the rest for themselves.
const PROBE_SHARE = 0.5;

/** A driver, and what is known of the Redis behind it. */
export class Connection {
  endpoint: Endpoint = UNKNOWN;
  cluster: ClusterMap | undefined;
  readonly keyPrefix: string;
  /** Undefined unless a count was asked for. */
  readonly replicas: ReplicaOptions | undefined;
  readonly reconnects: Reconnects = new Reconnects(this);
  readonly address: string;
  /** Whether Redis has ever been reached. Until then a failure suggests a wrong address. */
  everConnected = false;
  /** How many of the links for replicated writes have ended. */
  endedWriteLinks = 0;
  /** Set once a node has turned out to be older than Redis 7. */
  lacksShardedChannels = false;
  /** Called when the address has turned out to be a cluster's node. */
  readonly onClusterFound: (() => void)[] = [];
  /**
   * Called when a query about a primary's replicas has finished, or a pause of grants has ended.
   */
  onReplicaChange: (() => void) | undefined;
  private readonly links = new Map<string, NodeLink>();
  /** For each node, or undefined unless `replicas` is 'auto'. */
  readonly replicaWatches: Map<string, ReplicaWatch> | undefined;
  private probes: ProbeScheduler | undefined;
  private listener: DriverListener | undefined;
  private closed = false;

  constructor(
    readonly driver: Driver,
    readonly settings: Pick<Settings, 'keyPrefix' | 'pubsub' | 'replicas' | 'responseTimeout'>,
    readonly timers: Timers,
  ) {
    const { topology } = driver;
    this.keyPrefix = driver.keyPrefix + settings.keyPrefix;
    this.address = driver.address;
    const replicas = topology !== 'memory' && settings.replicas;
    this.replicas = typeof replicas === 'object' ? replicas : undefined;
    this.replicaWatches = replicas === 'auto' ? new Map() : undefined;
    if (topology === 'cluster') this.useClusterMap();
    else if (topology === 'address') this.probes = this.createProbeScheduler();
    else this.endpoint = SERVER;
  }

  get checksSlots(): boolean {
    return this.endpoint.checksSlots;
  }

  /** It is 'auto' only on a cluster, where each node's version decides. */
  get pubsub(): PubSubMode {
    const { pubsub } = this.settings;
    const isClassic = this.driver.topology === 'memory' || (pubsub === 'auto' && !this.cluster);
    return isClassic ? 'classic' : pubsub;
  }

  get publishCommand(): string {
    // Some clients treat such an address as a cluster and others as one server, so subscribers may
    // use either kind of channel.
    const isAmbiguous = this.checksSlots && this.driver.topology !== 'cluster';
    // Dragonfly does not tell a script which kind it has.
    const needsBoth = isAmbiguous || this.endpoint.isDragonfly;
    return needsBoth && this.settings.pubsub === 'auto' ? 'both' : PUBLISH_COMMANDS[this.pubsub];
  }

  /** Whether a script can count a channel's subscribers, all of whom are on its own server. */
  get countsSubscribers(): boolean {
    const { kind } = this.endpoint;
    if (kind === 'cluster') return this.pubsub !== 'classic' && !this.lacksShardedChannels;
    return kind === 'server' && this.driver.topology !== 'memory';
  }

  /** Whether it may be sent SCAN, CLIENT and the like. twemproxy hangs up on them. */
  get takesServerCommands(): boolean {
    const { kind } = this.endpoint;
    return kind === 'unknown' ? this.driver.hasAnsweredInfo === true : kind !== 'proxy';
  }

  /** Whether CLIENT LIST shows who this client is. */
  get isNamed(): boolean {
    return this.endpoint.kind === 'server' && this.driver.isNamed;
  }

  /** Whether a command would be written now rather than queued. */
  get isReady(): boolean {
    const ready = this.driverState === 'ready' && this.cluster?.nodes.length !== 0;
    this.everConnected ||= ready;
    return ready;
  }

  get hasEnded(): boolean {
    return this.driverState === 'ended';
  }

  /** Names the option that this endpoint cannot support, if there is one. */
  get unsupported(): string | undefined {
    if (this.endpoint.kind !== 'proxy') return undefined;
    if (this.replicas !== undefined) return 'a count of replicas';
    return this.driver.db === 0 ? undefined : 'a db other than 0';
  }

  /** Whether requests can be written now. Asking may start a probe of the address. */
  admitsRequests(): boolean {
    return this.isReady && (this.probes?.admitsRequests(this.driver.socket) ?? true);
  }

  /**
   * Whether a grant of this key may have to wait for a replica. If so, a waiter must confirm a
   * direct grant with a request of its own.
   */
  awaitsReplicas(key: string): boolean {
    const node = this.nodeOf(key);
    const watch = this.replicaWatchOf(node);
    if (watch === undefined) return this.replicas !== undefined;
    const socketOrLink = this.cluster ? this.links.get(node) : this.driver.socket;
    const hasEnded = socketOrLink instanceof NodeLink && socketOrLink.endedAt !== undefined;
    return hasEnded || !watch.isKnownToNeedNothing(socketOrLink, this.timers.now());
  }

  /** The watch on a primary's replicas. There is one only under `replicas: 'auto'`. */
  replicaWatchOf(node: string): ReplicaWatch | undefined {
    const watches = this.replicaWatches;
    // A proxy does not pass WAIT on, so there is no use in knowing about replicas.
    if (watches === undefined || this.endpoint.kind === 'proxy') return undefined;
    let watch = watches.get(node);
    if (watch === undefined) {
      watches.set(node, (watch = new ReplicaWatch(this, node, () => this.onReplicaChange?.())));
    }
    return watch;
  }

  /** Equal for the keys that may share a script call. */
  groupOf(key: string): number | string {
    const { kind } = this.endpoint;
    if (kind === 'server') return 0;
    // A proxy has a hash of its own, so not even a slot says that two names are on one server.
    return kind === 'cluster' || kind === 'sharded' ? slotOf(key) : key;
  }

  /** The cluster node that serves a key, or else an empty string. */
  nodeOf(key: string): string {
    return this.cluster?.primaryOf(slotOf(key)) ?? '';
  }

  /** Connects if need be, and reports to one listener at a time. */
  watchReadiness(listener: DriverListener | undefined): void {
    this.listener = listener;
    const isOfUse = listener && !this.isFoundCluster;
    this.driver.watch(isOfUse ? { onChange: this.onChange, onError: listener.onError } : undefined);
    if (listener !== undefined) this.connect();
  }

  /**
   * Learns from a redirection or a CROSSSLOT that the address is not what it `seemed` when the
   * request was written. Returns whether the request would now be sent in another way.
   */
  learnFrom({ message }: Error, seemed: Endpoint): boolean {
    const { kind, checksSlots } = this.endpoint;
    if (!message.includes('CROSSSLOT')) this.onFound(CLUSTER);
    else if (!checksSlots) this.onFound(kind === 'server' ? SHARDED : { kind, checksSlots: true });
    return this.endpoint !== seemed;
  }

  /** The link that commands for a cluster's node share. */
  linkTo(node: string): NodeLink {
    const former = this.links.get(node);
    if (former !== undefined && !former.isSpent) return former;
    const link = this.openLink(node);
    this.links.set(node, link);
    link.onEnded = () => {
      link.onEnded = undefined;
      if (link.wasReady) this.reconnects.report(node);
    };
    // Report the old link's end now. By itself it would do so only after the new one has been used.
    former?.onEnded?.();
    return link;
  }

  /** A new link to a cluster's node, or else to the primary. On a cluster, empty means any. */
  openLink(
    node: string,
    { db = this.driver.db, isPlain = false, blockingTime = 0, needsResp2 = false } = {},
  ): NodeLink {
    const options = { node: node || (this.cluster?.anyNode() ?? ''), db, isPlain, needsResp2 };
    const open = (listener: LinkListener): Link => this.driver.openLink(options, listener);
    const longestSilence = this.settings.responseTimeout + blockingTime;
    const link = new NodeLink(open, this.timers.clock, longestSilence);
    // Work that `close` interrupted may still open a link, and nobody else would end it.
    if (this.closed) link.end();
    return link;
  }

  close(): void {
    this.closed = true;
    this.probes?.close();
    this.cluster?.close();
    for (const link of this.links.values()) link.end();
    for (const watch of this.replicaWatches?.values() ?? []) watch.close();
    this.driver.close();
  }

  /** Whether a single address turned out to be a cluster's node. Links then carry every request. */
  private get isFoundCluster(): boolean {
    return this.cluster !== undefined && this.driver.topology !== 'cluster';
  }

  private get driverState(): Driver['state'] {
    return this.isFoundCluster ? 'ready' : this.driver.state;
  }

  private createProbeScheduler(): ProbeScheduler {
    return new ProbeScheduler({
      timers: this.timers,
      keyPrefix: this.keyPrefix,
      holdBackTime: this.settings.responseTimeout * PROBE_SHARE,
      open: () => this.openLink('', { db: 0, isPlain: true }),
      onNewSocket: () => {
        // Requests need not wait: sending them as to a proxy is safe on any endpoint.
        if (this.endpoint.kind === 'proxy') return false;
        this.endpoint = { kind: 'unknown', checksSlots: this.checksSlots };
        return true;
      },
      onFound: (endpoint) => this.onFound(endpoint),
      onFailed: (failure) => {
        // A proxy may just hang up on our greeting, so only the probe's error says what is wrong.
        if (this.driver.isOwn && !this.isReady) this.listener?.onError(failure);
      },
      onAdmitted: this.onChange,
    });
  }

  private onFound(endpoint: Endpoint): void {
    const { driver } = this;
    if (this.cluster !== undefined) return;
    const isNewProxy = endpoint.kind === 'proxy' && this.endpoint.kind !== 'proxy';
    if (endpoint.kind !== 'cluster') this.endpoint = endpoint;
    // A socket path gives no way to reach the other nodes, so treat it as one sharded address.
    else if (driver.seeds().length === 0) this.endpoint = SHARDED;
    else this.joinCluster();
    if (isNewProxy) driver.adaptTo?.('proxy');
  }

  private joinCluster(): void {
    this.probes?.close();
    this.probes = undefined;
    this.useClusterMap();
    this.driver.adaptTo?.('cluster');
    this.watchReadiness(this.listener);
    for (const listener of this.onClusterFound) listener();
  }

  private useClusterMap(): void {
    this.endpoint = CLUSTER;
    this.cluster = new ClusterMap(this.driver, this.timers.clock, {
      isClientIdle: () => this.timers.isIdle,
      open: (node) => this.openLink(node),
      onDragonfly: () => (this.endpoint = { ...CLUSTER, isDragonfly: true }),
      onLoaded: this.onChange,
      onNewPrimary: (node) => this.reconnects.report(node),
      onFailed: (failure) => this.listener?.onError(failure),
    });
  }

  private readonly onChange = (): void => {
    if (this.listener !== undefined) this.connect();
    this.listener?.onChange();
  };

  /** Our own connection waits for the probe, whose answer decides how it may greet the server. */
  private connect(): void {
    const isAdmitted = this.probes?.admitsRequests(undefined) ?? true;
    if (!this.isFoundCluster && (isAdmitted || !this.driver.isOwn)) this.driver.connect();
    if (this.driverState === 'ready' && this.cluster?.nodes.length === 0) this.cluster.refresh();
  }
}
