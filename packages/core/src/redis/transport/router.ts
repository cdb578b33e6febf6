import { CLOSED, Failure } from '../driver.js';
import { soon } from '../../util/timers.js';
import { answersIn, type Batch, type RouteListener } from './batch.js';
import type { Connection } from './connection.js';
import { isDemotion, isReplyError } from './failures.js';
import type { NodeLink } from './node-link.js';
import { ReplicationPool } from './replication-pool.js';

const MISROUTED = /^(MOVED|ASK) |CROSSSLOT/;
const REDIRECTION = /^(MOVED|ASK) (\d+) (\S+)/;
// Nodes that disagree can pass a request back and forth.
const MOST_REDIRECTIONS = 3;

/**
 * Sends one copy of a batch to the right server, and learns from a failure where the next should
 * go. The Redis clients' own cluster routing is not used: it resends without telling us and long
 * after the caller has left, routes some keys wrongly, and never gives up on a silent node.
 */
export class Router {
  private readonly pools = new Map<string, ReplicationPool>();
  /** While `withCorkedLinks` runs, the links that have been written to. */
  private corked: Set<NodeLink> | undefined = undefined;

  constructor(
    private readonly connection: Connection,
    private readonly listener: RouteListener,
  ) {
    // The new socket may lead to another primary than the one that these links reach.
    connection.reconnects.onNewSocket = () => {
      for (const pool of this.pools.values()) pool.endLinks();
    };
  }

  onReplicaChange(): void {
    for (const pool of this.pools.values()) pool.onReplicaChange();
  }

  usesLink(batch: Batch): boolean {
    return batch.needsReplicas || this.connection.cluster !== undefined;
  }

  send(batch: Batch): void {
    const { connection, listener } = this;
    if (!this.usesLink(batch)) return this.sendOnShared(batch);
    if (connection.hasEnded) {
      return soon(() => listener.onFailure(batch, new Failure('not sent', CLOSED), false));
    }
    const node = batch.askedNode ?? connection.nodeOf(batch.mainKey);
    if (batch.needsReplicas) return this.poolFor(node).add(batch);
    this.sendOnLink(batch, node);
  }

  /** The batches that `action` sends share one socket write for each cluster node. */
  withCorkedLinks(action: () => void): void {
    const corked = (this.corked = new Set<NodeLink>());
    try {
      action();
    } finally {
      this.corked = undefined;
      for (const link of corked) link.uncork();
    }
  }

  close(): void {
    for (const pool of this.pools.values()) pool.close();
  }

  private sendOnLink(batch: Batch, node: string): void {
    const link = this.connection.linkTo(node);
    const { listener } = this;
    const onFailure = (failure: Failure): void => this.onLinkFailure(node, batch, failure);
    if (!link.isOpen || batch.askedNode !== undefined) {
      return void batch
        .writeToLink(link)
        .then((answers) => listener.onAnswers(batch, answers), onFailure);
    }
    if (this.corked?.has(link) === false) {
      this.corked.add(link);
      link.cork();
    }
    link.ask(
      (commander) => batch.writeTo(commander),
      (reply) => listener.onAnswers(batch, answersIn(reply)),
      onFailure,
    );
  }

  private sendOnShared(batch: Batch): void {
    const { connection, listener } = this;
    const { driver, endpoint } = connection;
    const { socket } = driver;
    batch.writeTo(driver).then(
      (reply) => {
        const wasResent = driver.socket !== socket;
        batch.mayHaveBeenResent ||= wasResent;
        // The batch was resent on a new socket. If the address is now a proxy, that ran every name
        // on the first name's server, so drop the answers and send it again.
        if (wasResent && batch.requests.length > 1 && driver.topology === 'address') {
          listener.onFailure(batch, new Failure('unknown', CLOSED), true);
        } else listener.onAnswers(batch, answersIn(reply));
      },
      (failure: Failure) => {
        // A proxy finds the new primary by itself, so reconnecting to it would not help.
        if (isDemotion(failure) && endpoint.kind !== 'proxy') driver.leavePrimary?.(socket);
        const isRerouted =
          MISROUTED.test(failure.message) && connection.learnFrom(failure, endpoint);
        listener.onFailure(batch, failure, isRerouted);
      },
    );
  }

  private poolFor(node: string): ReplicationPool {
    let pool = this.pools.get(node);
    if (pool === undefined) {
      pool = new ReplicationPool(this.connection, node, {
        ...this.listener,
        onFailure: (batch, failure) => this.onLinkFailure(node, batch, failure),
      });
      this.pools.set(node, pool);
    }
    return pool;
  }

  private onLinkFailure(node: string, batch: Batch, failure: Failure): void {
    const { cluster } = this.connection;
    const [, kind, slot, announced] = REDIRECTION.exec(failure.message) ?? [];
    let isRerouted = false;
    batch.askedNode = undefined;
    if (cluster !== undefined && announced !== undefined) {
      const target = cluster.locate(announced, node);
      isRerouted = ++batch.redirections % (MOST_REDIRECTIONS + 1) !== 0;
      if (kind === 'MOVED') cluster.onMoved(Number(slot), target);
      else if (isRerouted) batch.askedNode = target;
    } else if (
      !isReplyError(failure) ||
      isDemotion(failure) ||
      /^CLUSTERDOWN/.test(failure.message)
    ) {
      cluster?.refresh();
    }
    this.listener.onFailure(batch, failure, isRerouted);
  }
}
