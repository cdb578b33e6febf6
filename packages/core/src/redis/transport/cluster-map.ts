import type { Clock, Timer } from '@leasehold/watchdog';
import { detach } from '../../context/context.js';
import { type Driver, Failure } from '../driver.js';
import { SLOT_COUNT } from '../protocol/slots.js';
import { isDragonfly } from './endpoint.js';
import type { NodeLink } from './node-link.js';

// Queries are spaced out, because each costs a connection and a pass over all slots.
const FIRST_PAUSE = 100;
const LONGEST_PAUSE = 500;

type SlotRange = [first: number, last: number, ...nodes: [host: string | null, port: number][]];

export interface ClusterAccess {
  readonly open: (node: string) => NodeLink;
  readonly isClientIdle: () => boolean;
  readonly onDragonfly: () => void;
  readonly onLoaded: () => void;
  /** A node that served no slot now serves some, as after a failover. */
  readonly onNewPrimary: (node: string) => void;
  readonly onFailed: (failure: Failure) => void;
}

/** Which node, as `host:port`, serves each slot. */
export class ClusterMap {
  /** Empty until a node has answered. */
  nodes: string[] = [];
  private slots: string[] = [];
  private knownPrimaries = new Set<string>();
  private readonly asking = new Set<NodeLink>();
  private timer: Timer | undefined;
  private queries = 0;
  /** Queries are numbered. These are the latest that was answered, and the one that we need. */
  private answered = 0;
  private wanted = 0;
  private turn = 0;
  private readonly awaitingFresh: (() => void)[] = [];

  constructor(
    private readonly driver: Pick<Driver, 'seeds' | 'locate'>,
    private readonly clock: Clock,
    private readonly access: ClusterAccess,
  ) {}

  get primaries(): string[] {
    return [...new Set(Object.values(this.slots))];
  }

  /** Empty if no node is known to serve the slot. */
  primaryOf(slot: number): string {
    return this.slots[slot] ?? '';
  }

  /**
   * Rotates through the cluster's members. Seeds are a last resort: one may have left the cluster,
   * and a subscriber there would get no messages.
   */
  anyNode(): string {
    return this.inTurn(this.nodes.length > 0 ? this.nodes : this.driver.seeds());
  }

  /** Where to reach a node that another, `from`, has named. An empty host means the same host. */
  locate(announced: string, from: string): string {
    const node = /^:\d+$/.test(announced) ? from.replace(/:\d+$/, announced) : announced;
    return this.driver.locate?.(node) ?? node;
  }

  onMoved(slot: number, node: string): void {
    this.slots[slot] = node;
    this.refresh();
    if (!this.knownPrimaries.has(node)) this.access.onNewPrimary(node);
  }

  /** Reloads the map now, or when the pause after the last query has ended. */
  refresh(): void {
    this.wanted = this.queries + 1;
    if (this.timer === undefined) this.query();
  }

  /** Resolves once a query that began after this call has been answered. */
  whenFresh(): Promise<void> {
    return new Promise((resolve) => {
      this.refresh();
      this.awaitingFresh.push(resolve);
    });
  }

  close(): void {
    this.answered = Infinity;
    this.clock.clearTimeout(this.timer);
    for (const link of this.asking) link.end();
  }

  private inTurn(nodes: string[]): string {
    return nodes[this.turn++ % nodes.length] ?? '';
  }

  /** Asks one node after another until one answers, so that a silent one costs only a pause. */
  private readonly query = (): void => {
    this.timer = undefined;
    if (this.answered >= this.wanted) return;
    const pause = Math.min(FIRST_PAUSE * (++this.queries - this.answered), LONGEST_PAUSE);
    this.timer = this.clock.setTimeout(this.queryAgain, pause);
    this.timer.unref();
    detach(() => void this.ask(this.inTurn([...this.driver.seeds(), ...this.nodes]), this.queries));
  };

  /**
   * An idle client stops asking nodes that do not answer. A socket keeps the process alive while it
   * connects, and with nodes that drop every packet, one always would be connecting.
   */
  private readonly queryAgain = (): void => {
    if (this.asking.size > 0 && this.access.isClientIdle()) this.timer = undefined;
    else this.query();
  };

  private async ask(node: string, query: number): Promise<void> {
    const link = this.access.open(node);
    this.asking.add(link);
    // HELLO is answered before CLUSTER SLOTS, so Dragonfly is known before any request is sent.
    if (this.nodes.length === 0) {
      link.send('hello', []).then(
        (hello) => isDragonfly(hello) && this.access.onDragonfly(),
        () => undefined,
      );
    }
    const ranges = await link.send('cluster', ['slots']).catch((failure: Failure) => failure);
    this.asking.delete(link);
    link.end();
    if (query <= this.answered) return;
    if (ranges instanceof Failure) return this.access.onFailed(ranges);
    // A node that has not joined the cluster yet knows no slots, so wait for the next query.
    if ((ranges as unknown[]).length === 0) return;
    this.answered = query;
    this.slots = new Array<string>(SLOT_COUNT);
    const former = this.knownPrimaries;
    this.knownPrimaries = new Set();
    const all = (ranges as SlotRange[]).flatMap(([first, last, ...servers]) => {
      const nodes = servers.map(([host, port]) => this.locate(`${host ?? ''}:${port}`, node));
      this.slots.fill(nodes[0] as string, first, last + 1);
      this.knownPrimaries.add(nodes[0] as string);
      return nodes;
    });
    this.nodes = [...new Set(all)];
    for (const each of this.knownPrimaries) if (!former.has(each)) this.access.onNewPrimary(each);
    this.access.onLoaded();
    if (query >= this.wanted) for (const resolve of this.awaitingFresh.splice(0)) resolve();
  }
}
