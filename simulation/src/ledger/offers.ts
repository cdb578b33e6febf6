import { EPOCH } from '../redis/deployment.js';
import type { Effects } from '../redis/server.js';

const LINE = /^leasehold_waiting:\{(.*)\}:[\w-]+$/;

/** A time for which a resource is left free for those who do not queue. */
export interface Offer {
  readonly name: string;
  readonly endsAt: number;
}

/** The offers that stand after a request, as the headers of the lines that it changed show them. */
export function offersIn({ changes }: Effects): Offer[] {
  const latest = new Map(changes.map(([key, entry]) => [key, entry]));
  return [...latest].flatMap(([key, entry]) => {
    const name = LINE.exec(key)?.[1];
    if (name === undefined || !(entry?.value instanceof Map)) return [];
    const [header] =
      [...(entry.value as Map<string, number>)].find(([, score]) => score === 0) ?? [];
    const closes = Number(header?.split(' ')[6]);
    return closes > 0 ? [{ name, endsAt: closes - EPOCH }] : [];
  });
}
