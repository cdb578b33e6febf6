import { type Action, type DirectGrant, isFor, joins, successorIn, waiterIn } from '../actions.js';
import type { Way } from '../history.js';

/** Redis had the lock for this process after `sentAt`: for `term`, or else for a whole lease. */
export interface Evidence {
  readonly way: Way;
  readonly sentAt: number;
  readonly term?: number;
  /** If it was renewed before its code began: when that was sent. */
  readonly renewedAt?: number;
  /** For a direct grant: by when this process had heard of it. */
  readonly toldAt?: number;
}

interface Place {
  readonly key: string;
  readonly sentAt: number;
  /** Set while the latest news of it is the message of a direct grant. */
  term?: number;
  /** When its latest refused attempt was sent. A release may have granted it at any time since. */
  refusedAt?: number;
}

// Far more entries than can pile up between a grant and the moment its caller runs.
const REMEMBERED = 256;
// Far more entries than can come and go while one caller waits.
const REMEMBERED_PLACES = 20_000;

function keepLatest<Key>(entries: Map<Key, unknown>, count: number): void {
  if (entries.size > count) entries.delete(entries.keys().next().value as Key);
}

function wayOf({ name }: Action, place: Place | undefined): Way {
  if (name === 'swap') return 'relayed';
  if (name.startsWith('handOver')) return 'handed';
  return place?.term === undefined ? 'asked' : 'claimed';
}

/** Knows from the wire alone what reason a new holder has to think that the lock is its own. */
export class GrantEvidence {
  /** For each key, so that a busy name does not crowd out the others. */
  private readonly confirmed = new Map<string, { action: Action; sentAt: number; way: Way }[]>();
  private readonly swappedTo = new Map<string, string | undefined>();
  private readonly places = new Map<string, Place>();
  private readonly byKey = new Map<string, Evidence>();
  private readonly grantedAfter = new Map<string, number>();
  private readonly unanswered = new Map<Action, number>();
  private readonly firstSentAt = new Map<string, number>();

  onSent(action: Action, sentAt: number): void {
    if (action.receipt !== undefined && !this.firstSentAt.has(action.receipt)) {
      this.firstSentAt.set(action.receipt, sentAt);
      keepLatest(this.firstSentAt, REMEMBERED);
    }
    if (/^(acquire|handOver)/.test(action.name)) {
      this.unanswered.set(action, sentAt);
      keepLatest(this.unanswered, REMEMBERED);
    }
    if (action.name === 'swap') this.swappedTo.set(action.key, successorIn(action));
    const owner = waiterIn(action);
    // A message may be of any age, so it shows only that the grant came after the first request.
    if (owner === undefined || !joins(action) || this.places.has(owner)) return;
    this.places.set(owner, { key: action.key, sentAt });
    keepLatest(this.places, REMEMBERED_PLACES);
  }

  /** Gives the way in which a hold would begin on this answer, if it is a yes. */
  onAnswered(action: Action, copySentAt: number, isConfirmed: boolean): Way | undefined {
    // An answer from a receipt is as old as the first copy.
    const sentAt = this.firstSentAt.get(action.receipt ?? '') ?? copySentAt;
    this.unanswered.delete(action);
    const place = this.places.get(waiterIn(action) ?? '');
    const way = wayOf(action, place);
    if (place) place.term = undefined;
    if (place && !isConfirmed) place.refusedAt = sentAt;
    if (!isConfirmed) return undefined;
    const confirmed = this.confirmed.get(action.key) ?? [];
    this.confirmed.set(action.key, confirmed);
    if (confirmed.push({ action, sentAt, way }) > REMEMBERED) confirmed.shift();
    if (sentAt >= this.latestFor(action.key).sentAt) {
      this.byKey.set(action.key, { way: 'asked', sentAt });
    }
    return way;
  }

  /** Says whether a direct grant is for one of this process's places. */
  onGrant({ owner, term }: DirectGrant): boolean {
    const place = this.places.get(owner);
    if (place === undefined) return false;
    place.term = term;
    this.grantedAfter.set(place.key, place.sentAt);
    return true;
  }

  /** For a hold that has just begun. With no grant of its own, it rests on its predecessor's. */
  of(key: string, owner: string, now: number): Evidence {
    const own = (this.confirmed.get(key) ?? []).filter(
      ({ action, way }) => way !== 'relayed' && isFor(action, owner),
    );
    const won = own.findLast(({ action }) => action.name !== 'renew') ?? own[0];
    if (won) {
      const latest = Math.max(...own.map(({ sentAt }) => sentAt));
      return {
        way: won.way,
        sentAt: won.sentAt,
        ...(latest > won.sentAt && { renewedAt: latest }),
      };
    }
    const { sentAt = 0, term } = this.places.get(owner) ?? {};
    if (term === undefined) return { ...this.latestFor(key), way: 'relayed' };
    const evidence = { way: 'granted', sentAt, term, toldAt: now } as const;
    this.byKey.set(key, evidence);
    return evidence;
  }

  isSwapSent(key: string, owner: string): boolean {
    return this.swappedTo.get(key) === owner;
  }

  /** When an owner first sent an attempt that may have won: by its answer, or by a direct grant. */
  firstAskedBy(key: string, owner: string): number | undefined {
    const times = [
      this.places.get(owner)?.refusedAt,
      [...this.unanswered].find(([action]) => isFor(action, owner))?.[1],
      this.confirmed.get(key)?.find(({ action }) => isFor(action, owner))?.sentAt,
    ].filter((time) => time !== undefined);
    return times.length > 0 ? Math.min(...times) : undefined;
  }

  /** The latest time after which a majority of these locks had each been this process's. */
  ofMajority(keys: readonly string[]): number {
    const times = keys.map((key) =>
      Math.max(this.latestFor(key).sentAt, this.grantedAfter.get(key) ?? 0),
    );
    return times.sort((a, b) => b - a)[Math.floor(keys.length / 2)] as number;
  }

  /** The latest evidence that any owner in this process has had for a lock. */
  private latestFor(key: string): Evidence {
    return this.byKey.get(key) ?? { way: 'asked', sentAt: 0 };
  }
}
