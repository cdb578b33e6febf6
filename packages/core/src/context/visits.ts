// A flow can go on using new objects for ever.
const OBJECTS_KEPT = 16;

/** A flow's record that it awaited a call on one lock object. */
export interface Visit {
  readonly object: object;
}

/** A flow's visits, latest first. */
export interface Visits {
  readonly latest: Visit;
  readonly earlier: Visits | undefined;
  readonly length: number;
}

function prepend(earlier: Visits | undefined, latest: Visit): Visits {
  return { latest, earlier, length: (earlier?.length ?? 0) + 1 };
}

/** The latest visit to each of the latest objects. */
function trimmed(visits: Visits): Visits | undefined {
  const kept: Visit[] = [];
  for (
    let each: Visits | undefined = visits;
    each && kept.length < OBJECTS_KEPT;
    each = each.earlier
  ) {
    const { latest } = each;
    if (!kept.some(({ object }) => object === latest.object)) kept.push(latest);
  }
  return kept.reduceRight(prepend, undefined);
}

export function withVisit(visits: Visits | undefined, visit: Visit): Visits {
  if (visits?.latest === visit) return visits;
  return prepend(visits && visits.length >= 2 * OBJECTS_KEPT ? trimmed(visits) : visits, visit);
}

export function latestVisit(visits: Visits | undefined, object: object): Visit | undefined {
  while (visits !== undefined && visits.latest.object !== object) visits = visits.earlier;
  return visits?.latest;
}
