import { EPOCH } from '../redis/deployment.js';
import type { Effects } from '../redis/server.js';

/** A time for which a lock is left free for those who do not queue. */
export interface Offer {
  readonly name: string;
  readonly endsAt: number;
}

/** The offers that a request has made, as the last number of a lock's pace shows them. */
export function offersIn({ changes }: Effects): Offer[] {
  return changes.flatMap(([key, entry]) => {
    const name = /^leasehold_pace:\{(.*)\}:\w+$/.exec(key)?.[1];
    if (name === undefined || typeof entry?.value !== 'string') return [];
    const closes = Number(entry.value.split(' ')[3]);
    return closes > 0 ? [{ name, endsAt: closes - EPOCH }] : [];
  });
}
