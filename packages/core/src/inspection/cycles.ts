import { addTo, groupBy } from '../util/groups.js';

/** The holder of one key waits for another. One wait has an edge from each key that it holds. */
export interface Edge {
  readonly from: string;
  readonly to: string;
  readonly waitId: string;
  /** When the wait began. */
  readonly since: number;
  /** Whether its client would fail it to end a deadlock. */
  readonly mayFail: boolean;
}

/** Repeatedly drops the edges that lead to a dead end, so that a chain with no cycle disappears. */
function trim<E extends Edge>(edges: E[], near: 'from' | 'to', far: 'from' | 'to'): E[] {
  const exits = new Map<string, number>();
  for (const edge of edges) exits.set(edge[near], (exits.get(edge[near]) ?? 0) + 1);
  const entering = groupBy(edges, (edge) => edge[far]);
  const deadEnds = new Set([...entering.keys()].filter((key) => !exits.has(key)));
  for (const key of deadEnds) {
    for (const edge of entering.get(key) ?? []) {
      const left = (exits.get(edge[near]) as number) - 1;
      exits.set(edge[near], left);
      if (left === 0) deadEnds.add(edge[near]);
    }
  }
  return edges.filter((edge) => !deadEnds.has(edge[far]));
}

/** The shortest cycle that starts with one of a wait's edges, and goes on through `leaving`. */
function cycleThrough<E extends Edge>(own: E[], leaving: Map<string, E[]>): E[] | undefined {
  const reachedBy = new Map<string, E | undefined>([[(own[0] as E).to, undefined]]);
  for (const key of reachedBy.keys()) {
    const first = own.find(({ from }) => from === key);
    if (first !== undefined) {
      const rest = [];
      for (let edge = reachedBy.get(key); edge; edge = reachedBy.get(edge.from)) rest.push(edge);
      return [first, ...rest.reverse()];
    }
    for (const edge of leaving.get(key) ?? []) {
      if (!reachedBy.has(edge.to)) reachedBy.set(edge.to, edge);
    }
  }
  return undefined;
}

/** Who waits for whom. Every process that has the same edges comes to the same answers. */
export class WaitGraph<E extends Edge> {
  private readonly byWait: Map<string, E[]>;
  private readonly leaving: Map<string, E[]>;

  constructor(edges: E[]) {
    const inOrder = trim(trim(edges, 'from', 'to'), 'to', 'from').sort(
      (a, b) =>
        Number(a.mayFail) - Number(b.mayFail) ||
        a.since - b.since ||
        (a.waitId + a.from < b.waitId + b.from ? -1 : 1),
    );
    this.byWait = groupBy(inOrder, ({ waitId }) => waitId);
    this.leaving = groupBy(inOrder, ({ from }) => from);
  }

  get hasCycle(): boolean {
    return this.byWait.size > 0;
  }

  cycleOf(waitId: string): E[] | undefined {
    const own = this.byWait.get(waitId);
    return own && cycleThrough(own, this.leaving);
  }

  /**
   * The waits to fail, each with a cycle that no other victim breaks. A wait is chosen only if it
   * closes a cycle among the older waits that are spared, so overlapping cycles fail as few waits
   * as they can.
   */
  victims(): Map<string, E[]> {
    const victims = new Map<string, E[]>();
    const spared = new Map<string, E[]>();
    for (const [waitId, own] of this.byWait) {
      const cycle = own[0]?.mayFail && cycleThrough(own, spared);
      if (cycle) victims.set(waitId, cycle);
      else for (const edge of own) addTo(spared, edge.from, edge);
    }
    return victims;
  }
}
