import { type Action, isFor, readPlace, waiterIn } from '../actions.js';
import type { Way } from '../history.js';

/** Redis had the lock for this process after `sentAt`: for `term`, or else for a whole lease. */
export interface Ground {
  readonly way: Way;
  readonly sentAt: number;
  readonly term?: number;
  /** For a direct grant: by when this process had heard of it. */
  readonly toldAt?: number;
}

interface Place {
  readonly key: string;
  readonly sentAt: number;
  /** Set while the last word on it is a message that grants. */
  term?: number;
}

// Far more than there can be between a grant and the moment its caller runs.
const REMEMBERED = 256;
// Far more than can come and go while one waits.
const REMEMBERED_PLACES = 20_000;

function keepLatest<Key>(entries: Map<Key, unknown>, count: number): void {
  if (entries.size > count) entries.delete(entries.keys().next().value as Key);
}

/** Knows from the wire alone what reason a new holder has to think that the lock is its own. */
export class Grounds {
  private readonly confirmed: { action: Action; sentAt: number }[] = [];
  private readonly places = new Map<string, Place>();
  private readonly byKey = new Map<string, Ground>();
  private readonly grantedAfter = new Map<string, number>();
  private readonly unanswered = new Map<Action, number>();
  private readonly firstSentAt = new Map<string, number>();

  onSent(action: Action, sentAt: number): void {
    if (action.receipt !== undefined && !this.firstSentAt.has(action.receipt)) {
      this.firstSentAt.set(action.receipt, sentAt);
      keepLatest(this.firstSentAt, REMEMBERED);
    }
    if (action.name === 'acquire' || action.name === 'handOver') {
      this.unanswered.set(action, sentAt);
      keepLatest(this.unanswered, REMEMBERED);
    }
    const owner = waiterIn(action);
    // A message may be of any age, so it shows only that the grant came after the first request.
    if (owner === undefined || this.places.has(owner)) return;
    this.places.set(owner, { key: action.key, sentAt });
    keepLatest(this.places, REMEMBERED_PLACES);
  }

  onAnswered(action: Action, copySentAt: number, isConfirmed: boolean): void {
    // An answer from a receipt is as old as the first copy.
    const sentAt = this.firstSentAt.get(action.receipt ?? '') ?? copySentAt;
    this.unanswered.delete(action);
    const place = this.places.get(waiterIn(action) ?? '');
    if (place) place.term = undefined;
    if (!isConfirmed) return;
    if (this.confirmed.push({ action, sentAt }) > REMEMBERED) this.confirmed.shift();
    if (sentAt >= this.latestFor(action.key).sentAt) {
      this.byKey.set(action.key, { way: 'asked', sentAt });
    }
  }

  onTurn(message: string): void {
    const { owner = '', term } = readPlace(message) ?? {};
    const place = this.places.get(owner);
    if (place === undefined) return;
    place.term = term;
    this.grantedAfter.set(place.key, place.sentAt);
  }

  /** For a hold that has just begun. With no grant of its own, it rests on its predecessor's. */
  of(key: string, owner: string, now: number): Ground {
    const asked = this.confirmed.findLast(({ action }) => isFor(action, owner));
    if (asked && asked.action.name !== 'swap') return { way: 'asked', sentAt: asked.sentAt };
    const { sentAt = 0, term } = this.places.get(owner) ?? {};
    if (term === undefined) return { ...this.latestFor(key), way: 'relayed' };
    const ground = { way: 'granted', sentAt, term, toldAt: now } as const;
    this.byKey.set(key, ground);
    return ground;
  }

  /** When an owner first sent a request for permits that got no answer, if it did. */
  firstAskedBy(owner: string): number | undefined {
    return [...this.unanswered].find(([action]) => isFor(action, owner))?.[1];
  }

  /** The latest time after which a majority of these locks had each been this process's. */
  ofMajority(keys: readonly string[]): number {
    const times = keys.map((key) =>
      Math.max(this.latestFor(key).sentAt, this.grantedAfter.get(key) ?? 0),
    );
    return times.sort((a, b) => b - a)[Math.floor(keys.length / 2)] as number;
  }

  /** The latest ground that any owner in this process has had for a lock. */
  private latestFor(key: string): Ground {
    return this.byKey.get(key) ?? { way: 'asked', sentAt: 0 };
  }
}
