// How a waiting line is stored, from docs/data-format.md.
import { EPOCH } from '../redis/deployment.js';
import type { Effects } from '../redis/server.js';
import type { Store } from '../redis/store.js';

const LINE = /^leasehold_waiting:\{(.*)\}:[\w-]+$/;

type Members = ReadonlyMap<string, number>;

/** A time for which a resource is left free for those who do not queue. */
export interface Offer {
  readonly name: string;
  readonly endsAt: number;
}

/** What a line calls an owner, which for many permits is long. */
export const placeNameOf = (owner: string): string => owner.slice(0, 64);

const placesAmong = (members: Members): string[] =>
  [...members].flatMap(([member, score]) => (score > 0 ? (member.split(' ')[1] as string) : []));

/** The names of the places in a line. */
export function placesIn(store: Store, line: string): string[] {
  return placesAmong(store.read(line, 'zset') ?? new Map());
}

/** The lines that a request has changed, as it left them, by the name of their resource. */
export function linesIn({ changes }: Effects): Map<string, Members> {
  const lines = new Map<string, Members>();
  for (const [key, entry] of changes) {
    const name = LINE.exec(key)?.[1];
    if (name !== undefined) lines.set(name, (entry?.value ?? new Map()) as Members);
  }
  return lines;
}

/** The places that others wait behind, each with the time by which it must attempt. */
export function deadlinesAmong(members: Members): [place: string, time: number][] {
  const places = placesAmong(members).filter((place) => members.has(place));
  return places.map((place) => [place, -(members.get(place) as number) - EPOCH]);
}

/** The offers that stand after a request, as the headers of the lines that it changed show them. */
export function offersIn(effects: Effects): Offer[] {
  return [...linesIn(effects)].flatMap(([name, members]) => {
    const [header] = [...members].find(([, score]) => score === 0) ?? [];
    const closes = Number(header?.split(' ')[6]);
    return closes > 0 ? [{ name, endsAt: closes - EPOCH }] : [];
  });
}
