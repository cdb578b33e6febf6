import { detach } from '../../context/context.js';
import { type Failure, helloField } from '../driver.js';
import { BackgroundTimer } from '../../util/background-timer.js';
import type { ClusterMap } from './cluster-map.js';
import type { Endpoint } from './endpoint.js';
import { refusesCommand } from './failures.js';
import type { NodeLink } from './node-link.js';
import { reachSamePrimary, type SharedConnection } from './same-primary.js';

const QUERY_INTERVAL = 1_000;
// For this long after a query has found no replica, grants count without one.
const INFO_LIFE = 3_000;
// Long enough for a primary whose replica was promoted to be told so.
const PAUSE_AFTER_LOSS = 2_000;
const PAUSE_AFTER_FAILURE = 50;
// An ACL can change, so a command that was refused is tried again after this long.
const REFUSAL_LIFE = 60_000;
// A healthy replica reports its offset every second, without being asked.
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
 * - `query`: nothing is known yet of the server that this connection leads to
 */
export type ReplicaNeed = 'nothing' | 'acknowledgement' | 'pause' | 'query';

/** What a watch needs of the connection that owns it. */
interface WatchedConnection extends SharedConnection {
  readonly settings: { readonly responseTimeout: number };
  readonly endpoint: Endpoint;
  readonly cluster: ClusterMap | undefined;
  readonly isReady: boolean;
  readonly takesServerCommands: boolean;
  readonly replicaWatches: ReadonlyMap<string, ReplicaWatch> | undefined;
  linkTo(node: string): NodeLink;
  openLink(node: string, options: { isPlain: boolean }): NodeLink;
}

interface ReplicationInfo {
  /** Redis's `master_replid`, which changes after a promotion or a restart. */
  readonly replicationId: string | undefined;
  readonly hasReplica: boolean;
}

function readInfo(reply: unknown): ReplicationInfo {
  const info = String(reply);
  // A demoted server needs no pause: it refuses the grant, and the client moves to the new primary.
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
 * Tracks whether one primary has a replica, for `replicas: 'auto'`. It queries only on demand, and
 * on the connection that carries grants without a WAIT, since another may reach another server.
 */
export class ReplicaWatch {
  /** Why the latest query failed, if it did. */
  failure: Failure | undefined;
  private lastInfo: ReplicationInfo | undefined;
  /** The socket or the link that the times below are about. */
  private socketOrLink: unknown;
  private askedAt = -Infinity;
  private answeredAt = -Infinity;
  /**
   * When the query was sent that was answered at `answeredAt`. Its answer is no older than this.
   */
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

  /** Whether a need of `nothing` can be relied on for a grant whose answer has just arrived. */
  isFresh(now: number, writtenAt: number): boolean {
    if (now - this.waitRefusedAt < REFUSAL_LIFE) return true;
    // After a blocked event loop, an answer that has only just been read can be very old.
    return now - this.answeredAt < INFO_LIFE && writtenAt - this.validAt < INFO_LIFE;
  }

  /** Whether a grant would count with neither a WAIT nor a new query. This sends nothing. */
  isKnownToNeedNothing(socketOrLink: unknown, now: number): boolean {
    if (socketOrLink !== this.socketOrLink) return false;
    if (now - this.waitRefusedAt < REFUSAL_LIFE) return true;
    return now - this.validAt < INFO_LIFE && !this.lastInfo?.hasReplica && now >= this.pausedUntil;
  }

  /** Call this just before a grant is written, so that the query is answered before the grant. */
  queryIfDue(key: string, now: number): void {
    if (now - this.askedAt >= QUERY_INTERVAL) this.query(key, now);
  }

  /**
   * Asks for the primary's replicas, and calls `onChange` when that has ended. Call `need` first.
   */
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
      if (now - this.infoRefusedAt < REFUSAL_LIFE) return void this.askByWait(key).then(onSettled);
      this.askForInfo(key).then(
        (reply) => onSettled(readInfo(reply)),
        (failure: Failure) => {
          if (!refusesCommand(failure) || socketOrLink !== this.socketOrLink)
            return onSettled(failure);
          this.infoRefusedAt = now;
          void this.askByWait(key).then(onSettled);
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

  /**
   * `lastInfo` is kept, so that a replica that vanished along with the old socket is still noticed.
   */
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
   * For users who may not send INFO. On a link that writes nothing, WAIT counts the online
   * replicas. Before Redis 7.2 it counts only those that have acknowledged all that was written
   * before the link's previous command. So unless that was a while ago, it waits briefly for them.
   */
  private async askByWait(key: string): Promise<ReplicationInfo | Failure> {
    const { connection } = this;
    if (this.sideLink === undefined || this.sideLink.endedAt !== undefined) {
      this.sideLink = connection.openLink(this.node, { isPlain: true });
      this.sideLinkUsedAt = Infinity;
    }
    const link = this.sideLink;
    const isNew = this.sideLinkUsedAt === Infinity;
    try {
      if (isNew) await reachSamePrimary(connection, link, key);
    } catch (failure) {
      link.end();
      return failure as Failure;
    }
    try {
      if (isNew) this.countsAtOnce = await isFrom72(link);
      const isRested = connection.timers.now() - this.sideLinkUsedAt > TIME_TO_REPORT;
      const wanted = this.countsAtOnce || isRested ? '0' : '1';
      // Keep the wait short, since a grant that waits for this query must still meet its deadline.
      const moment = Math.min(SHORT_WAIT, Math.ceil(connection.settings.responseTimeout / 4));
      const replicas = await link.send('wait', [wanted, String(moment)]);
      return { replicationId: undefined, hasReplica: Number(replicas) > 0 };
    } catch (failure) {
      // An unproven endpoint may be a proxy, which refuses a command by hanging up.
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
    // The socket has changed, so ioredis may have resent the query to another server. Ignore it.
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

  /**
   * Finds what was last known of this server. A cluster's node can have two addresses, and a
   * replica that was seen under one must be missed under both.
   */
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
