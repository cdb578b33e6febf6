import type { Call, History, HoldRecord, Ticket } from '../history.js';
import { workerOf } from '../settings.js';
import type { Calm } from './calm.js';
import { describeHold, groupBy, time, type Violation } from './findings.js';
import { type Loss, lossesIn, lossInside } from './losses.js';

// Redis counts whole milliseconds, and a key that moves to another node gains its time in transit.
const EARLY = 5;
const LATE = 100;

/** Until when the lock is known to have been the ticket's or its claimant's. */
function liveUntil({ id, from, life, deliveries }: Ticket, holds: HoldRecord[]): number {
  const claimed = holds.filter(({ ticket }) => ticket === id).map((hold) => hold.from);
  if (claimed.length > 0) return Math.min(...claimed);
  // After a delivery, a process may have claimed and released it, and been killed before it told.
  return Math.min(from + life - EARLY, ...deliveries.map(({ at }) => at));
}

function* intrusions(ticket: Ticket, holds: HoldRecord[], losses: Loss[]): Generator<string> {
  const until = liveUntil(ticket, holds);
  if (lossInside(losses, { name: ticket.name, requestedAt: ticket.from }, until)) return;
  for (const hold of holds) {
    if (hold.ticket === ticket.id || hold.from >= until || hold.until <= ticket.from) continue;
    // Redis lost this one before the hand-off, and the check of notice judges how long it went on.
    if (lossInside(losses, hold, ticket.from)) continue;
    yield `was live until ${time(until)}, beside ${describeHold(hold)}`;
  }
}

function* wrongGrants(
  ticket: Ticket,
  claims: Call[],
  losses: Loss[],
  calm: Calm,
): Generator<string> {
  const granted = claims.filter(({ outcome }) => outcome === 'ok');
  // An empty server has no ticket either. Only a replica that missed a claim can bring one back.
  const revivals = losses.filter(({ kind }) => kind !== 'restart' && kind !== 'clock-step');
  const claimed = { name: ticket.name, requestedAt: Math.min(...granted.map(({ from }) => from)) };
  const last = Math.max(...granted.map(({ until }) => until));
  if (granted.length > 1 && !lossInside(revivals, claimed, last)) {
    yield `was claimed by ${granted.map(({ id }) => id).join(' and ')}`;
  }
  for (const { id, from, until } of granted) {
    const life = ticket.life + calm.setBackIn({ from: ticket.from, until });
    if (from > ticket.until + life + LATE) yield `had run out when ${id} claimed it`;
  }
}

/** Without this, tickets that are never honoured would pass. */
function* wrongRefusal(ticket: Ticket, claims: Call[], calm: Calm): Generator<string> {
  const { id, from, life, deliveries } = ticket;
  const timely = claims.find(({ until }) => until < from + life - EARLY);
  if (!timely || claims.some(({ outcome }) => outcome !== 'LOCK_LOST')) return;
  const workers = [id, ...deliveries.map(({ process }) => process)].map(workerOf);
  // A rival claimant that is killed a little later takes its claim's record with it.
  if (claims.length === deliveries.length && calm.covers({ from, until: timely.until }, workers)) {
    yield `was refused to ${timely.id}, though it was live and unclaimed`;
  }
}

export function* checkTickets(history: History, calm: Calm): Generator<Violation> {
  const losses = lossesIn(history);
  const holds = groupBy(history.holds, ({ name }) => name);
  const claims = groupBy(history.calls, ({ ticket = '' }) => ticket);
  for (const ticket of history.tickets) {
    const { id, name, from, life } = ticket;
    for (const what of [
      ...intrusions(ticket, holds.get(name) ?? [], losses),
      ...wrongGrants(ticket, claims.get(id) ?? [], losses, calm),
      ...wrongRefusal(ticket, claims.get(id) ?? [], calm),
    ]) {
      const detail = `${name}: the ticket ${id}, for ${life} ms from ${time(from)}, ${what}`;
      yield { check: 'tickets', detail };
    }
  }
}
