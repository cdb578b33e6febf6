import type { Call, History, HoldRecord, Span } from '../history.js';

/** A time in which one flow had a valid hold and waited for another lock. */
export interface Edge extends Span {
  readonly hold: HoldRecord;
  readonly wait: Call;
}

/** A time in which each edge waited for the next one's lock, and the last for the first's. */
export interface Cycle extends Span {
  readonly edges: readonly Edge[];
}

function edgesIn({ calls, holds }: History): Edge[] {
  const holdsById = new Map(holds.map((hold) => [hold.id, hold]));
  return calls
    .flatMap((wait) =>
      (wait.under ?? []).flatMap((id) => {
        const hold = holdsById.get(id);
        return hold ? { hold, wait, from: wait.from, until: Math.min(wait.until, hold.until) } : [];
      }),
    )
    .filter(({ from, until }) => until > from)
    .sort((a, b) => a.from - b.from);
}

function* waysRound(path: Edge[], standing: Edge[]): Generator<Edge[]> {
  const wanted = path.at(-1)?.wait.name;
  if (wanted === path[0]?.hold.name) yield path;
  if (path.some(({ hold }) => hold.name === wanted)) return;
  // After Redis has lost a lock, it can have two holders.
  for (const edge of standing) {
    if (edge.hold.name === wanted) yield* waysRound([...path, edge], standing);
  }
}

/** From the flows' own calls and holds, with nothing that the library says of deadlocks. */
export function findCycles(history: History): Cycle[] {
  const cycles: Cycle[] = [];
  let standing: Edge[] = [];
  for (const closing of edgesIn(history)) {
    const { from } = closing;
    standing = standing.filter(({ until }) => until > from);
    for (const edges of waysRound([closing], standing)) {
      cycles.push({ edges, from, until: Math.min(...edges.map(({ until }) => until)) });
    }
    standing.push(closing);
  }
  return cycles;
}

export function processesIn({ edges }: Cycle): string[] {
  return edges.map(({ wait }) => wait.process);
}
