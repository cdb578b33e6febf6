import { detach } from '../../context/context.js';
import { type Driver, type Failure, helloField } from '../driver.js';
import { BackgroundTimer } from '../../util/background-timer.js';
import type { Timers } from '../../util/timers.js';
import type { ClusterMap } from './cluster-map.js';
import type { Endpoint } from './endpoint.js';
import { refusesCommand } from './failures.js';
import type { NodeLink } from './node-link.js';

const QUERY_INTERVAL = 1_000;
// For this long, a look that found no replica lets grants count without one.
const INFO_LIFE = 3_000;
// Long enough for a primary whose replica was promoted to be told so.
const PAUSE_AFTER_LOSS = 2_000;
const PAUSE_AFTER_FAILURE = 50;
// An ACL can change, so a command that was refused is tried again after this long.
const REFUSAL_LIFE = 60_000;
// A replica that is well reports its position every second, without being asked.
const TIME_TO_REPORT = 2_500;
const SHORT_WAIT = 250;
// A proxy may hang up on INFO, but passes a script on to the server of its key.
const INFO_BY_SCRIPT = "return redis.call('info', 'replication')";

/**
 * What a grant needs before it counts.
 *
 * - `nothing`: the primary has no online replica, or refuses WAIT
 * - `acknowledgement`: it has one
 * - `pause`: it has just lost its last one, which is how a failover looks from the old primary
 * - `query`: nothing is known of the server that this connection leads to
 */
export type ReplicaNeed = 'nothing' | 'acknowledgement' | 'pause' | 'query';

/** What a watch needs of the connection that owns it. */
interface WatchedConnection {
  readonly driver: Driver;
  readonly timers: Timers;
  readonly settings: { readonly responseTimeout: number };
  readonly endpoint: Endpoint;
  readonly cluster: ClusterMap | undefined;
  readonly isReady: boolean;
  readonly takesServerCommands: boolean;
  readonly replicaWatches: ReadonlyMap<string, ReplicaWatch> | undefined;
  linkTo(node: string): NodeLink;
  openLink(node: string, options: { isPlain: boolean; isBackground: boolean }): NodeLink;
}

interface ReplicationInfo {
  /** Names one history of writes. It is new after a promotion or a restart. */
  readonly replicationId: string | undefined;
  readonly hasReplica: boolean;
}

function readInfo(reply: unknown): ReplicationInfo {
  const info = String(reply);
  // A server that has been demoted refuses the grant itself, which sends the client to its heir.
  if (/^role:(slave|replica)/m.test(info)) return { replicationId: 'demoted', hasReplica: false };
  return {
    replicationId: /^master_replid:(\w+)/m.exec(info)?.[1],
    // `connected_slaves` also counts those that are still syncing, and acknowledge nothing.
    hasReplica: /^slave\d+:.*\bstate=online/m.test(info),
  };
}

async function isFrom72(link: NodeLink): Promise<boolean> {
  const hello = await link.send('hello', []).catch(() => undefined);
  return helloField(hello, 'version').localeCompare('7.2', 'en', { numeric: true }) >= 0;
}

/**
 * Knows whether one primary has a replica, for `replicas: 'auto'`. It looks only when asked to, and
 * on the connection that would carry an unacknowledged grant, since another may lead elsewhere.
 */
export class ReplicaWatch {
  /** Why the latest look has failed, if it has. */
  failure: Failure | undefined;
  private lastInfo: ReplicationInfo | undefined;
  /** The socket or the link that the times below are about. */
  private socketOrLink: unknown;
  private askedAt = -Infinity;
  private answeredAt = -Infinity;
  /** When the look was sent whose answer came at `answeredAt`. */
  private validAt = -Infinity;
  private isQuerying = false;
  private infoRefusedAt = -Infinity;
  private waitRefusedAt = -Infinity;
  private pausedUntil = -Infinity;
  private sideLink: NodeLink | undefined;
  private sideLinkUsedAt = 0;
  /** Whether the side link's server is Redis 7.2 or later. */
  private countsAtOnce = false;
  private readonly reminder: BackgroundTimer;

  constructor(
    private readonly connection: WatchedConnection,
    private readonly node: string,
    private readonly onChange: () => void,
  ) {
    this.reminder = new BackgroundTimer(connection.timers.clock, onChange);
  }

  need(now: number): ReplicaNeed {
    const { connection } = this;
    const socketOrLink = connection.cluster
      ? connection.linkTo(this.node)
      : connection.driver.socket;
    if (socketOrLink !== this.socketOrLink) this.resetFor(socketOrLink);
    if (now - this.waitRefusedAt < REFUSAL_LIFE) return 'nothing';
    if (this.answeredAt === -Infinity) return 'query';
    if (this.lastInfo?.hasReplica) return 'acknowledgement';
    if (now >= this.pausedUntil) return 'nothing';
    this.reminder.within(this.pausedUntil - now);
    return 'pause';
  }

  /** Whether a need of `nothing` can be relied on for an answer that has just arrived. */
  isFresh(now: number): boolean {
    return now - this.answeredAt < INFO_LIFE || now - this.waitRefusedAt < REFUSAL_LIFE;
  }

  /** Whether a grant would count as it is, though no look precedes it. It sends nothing. */
  isKnownToNeedNothing(socketOrLink: unknown, now: number): boolean {
    if (socketOrLink !== this.socketOrLink) return false;
    if (now - this.waitRefusedAt < REFUSAL_LIFE) return true;
    return now - this.validAt < INFO_LIFE && !this.lastInfo?.hasReplica && now >= this.pausedUntil;
  }

  /** Call it just before a grant is written, so that the answer to the look comes first. */
  queryIfDue(key: string, now: number): void {
    if (now - this.askedAt >= QUERY_INTERVAL) this.query(key, now);
  }

  /** Call `need` first. There is news once it has been answered, or has failed. */
  query(key: string, now: number): void {
    if (this.isQuerying || now - this.waitRefusedAt < REFUSAL_LIFE) return;
    const hasJustFailed = this.failure !== undefined && now - this.askedAt < PAUSE_AFTER_FAILURE;
    if (hasJustFailed || !this.connection.isReady) return this.reminder.within(PAUSE_AFTER_FAILURE);
    const { socketOrLink } = this;
    this.isQuerying = true;
    this.askedAt = now;
    const onSettled = (outcome: ReplicationInfo | Failure): void => {
      if (socketOrLink === this.socketOrLink) this.onQueryResult(outcome, now);
      this.onChange();
    };
    detach(() => {
      if (now - this.infoRefusedAt < REFUSAL_LIFE) return void this.askByWait().then(onSettled);
      this.askForInfo(key).then(
        (reply) => onSettled(readInfo(reply)),
        (failure: Failure) => {
          if (!refusesCommand(failure) || socketOrLink !== this.socketOrLink)
            return onSettled(failure);
          this.infoRefusedAt = now;
          void this.askByWait().then(onSettled);
        },
      );
    });
  }

  onWaitRefused(): void {
    this.waitRefusedAt = this.connection.timers.now();
  }

  close(): void {
    this.reminder.close();
    this.sideLink?.end();
  }

  /** The last sighting stays, so that a replica that went with the old socket is still missed. */
  private resetFor(socketOrLink: unknown): void {
    this.socketOrLink = socketOrLink;
    this.askedAt = this.answeredAt = this.validAt = -Infinity;
    this.infoRefusedAt = this.waitRefusedAt = -Infinity;
    this.isQuerying = false;
    this.failure = undefined;
    this.sideLink?.end();
    this.sideLink = undefined;
  }

  private askForInfo(key: string): Promise<unknown> {
    const { cluster, driver, takesServerCommands } = this.connection;
    if (cluster !== undefined) return (this.socketOrLink as NodeLink).send('info', ['replication']);
    if (takesServerCommands) return driver.send('info', ['replication']);
    return driver.send('eval', [INFO_BY_SCRIPT, '1', key]);
  }

  /**
   * On a link that writes nothing, WAIT counts the online replicas. Before Redis 7.2 it counts only
   * those that have all that was written up to the link's previous command, so unless that was a
   * while ago, they are given a moment.
   */
  private async askByWait(): Promise<ReplicationInfo | Failure> {
    const { connection } = this;
    if (this.sideLink === undefined || this.sideLink.endedAt !== undefined) {
      this.sideLink = connection.openLink(this.node, { isPlain: true, isBackground: true });
      this.sideLinkUsedAt = Infinity;
    }
    const link = this.sideLink;
    const unready = await link.ready.catch((failure: Failure) => failure);
    if (unready) return unready;
    try {
      if (this.sideLinkUsedAt === Infinity) this.countsAtOnce = await isFrom72(link);
      const isRested = connection.timers.now() - this.sideLinkUsedAt > TIME_TO_REPORT;
      const wanted = this.countsAtOnce || isRested ? '0' : '1';
      // A grant that waits for this look must still be answered in time.
      const moment = Math.min(SHORT_WAIT, Math.ceil(connection.settings.responseTimeout / 4));
      const replicas = await link.send('wait', [wanted, String(moment)]);
      return { replicationId: undefined, hasReplica: Number(replicas) > 0 };
    } catch (failure) {
      // What cannot prove to be a Redis server may refuse a command by hanging up.
      const isUnproven = connection.endpoint.kind === 'unproven';
      if (link !== this.sideLink) return failure as Failure;
      if (!refusesCommand(failure as Failure) && !isUnproven) return failure as Failure;
      link.end();
      this.onWaitRefused();
      return { replicationId: undefined, hasReplica: false };
    } finally {
      if (link === this.sideLink) this.sideLinkUsedAt = connection.timers.now();
    }
  }

  private onQueryResult(outcome: ReplicationInfo | Failure, askedAt: number): void {
    const { connection } = this;
    this.isQuerying = false;
    this.failure = outcome instanceof Error ? outcome : undefined;
    if (outcome instanceof Error) return;
    // ioredis may have sent it again, to whichever server it reached next.
    if (!connection.cluster && connection.driver.socket !== this.socketOrLink) return;
    this.validAt = askedAt;
    this.answeredAt = connection.timers.now();
    const earlier = this.watchOfSameServer(outcome.replicationId);
    const hasLostReplica = earlier?.lastInfo?.hasReplica && !outcome.hasReplica;
    this.pausedUntil = hasLostReplica
      ? this.answeredAt + PAUSE_AFTER_LOSS
      : (earlier?.pausedUntil ?? -Infinity);
    this.lastInfo = outcome;
  }

  /** A cluster's node can be reached under a second address, and has lost its replica under both. */
  private watchOfSameServer(
    replicationId: ReplicationInfo['replicationId'],
  ): ReplicaWatch | undefined {
    // Without INFO, nothing shows that two addresses are one server.
    const others =
      replicationId === undefined ? [] : (this.connection.replicaWatches?.values() ?? []);
    return [this, ...others].find(
      ({ lastInfo }) => lastInfo && lastInfo.replicationId === replicationId,
    );
  }
}
