import type { Call } from '../ledger/call.js';
import { PERMITS } from '../ledger/formats.js';
import { FOREIGN } from '../ledger/ledger.js';
import type { Resource } from '../ledger/resource.js';
import type { Check } from './check.js';

/** One party's turns at one name. */
interface Share {
  turns: number;
  /** When its latest turn began. */
  since: number;
}

/** Who competes: each waiter for a fair lock, and otherwise each client. */
function partyOf({ thread, label, resources }: Call): string {
  if (label.startsWith(FOREIGN)) return FOREIGN;
  return resources[0]?.traits.isFair ? thread.name : thread.process.name;
}

function areEven({ traits }: Resource, shares: ReadonlyMap<string, Share>): boolean {
  const members = [...shares].flatMap(([party, { turns }]) => (party === FOREIGN ? [] : turns));
  const [least, most] = [Math.min(...members), Math.max(...members)];
  // A freed permit is not reserved, so a line of clients keeps its order less strictly.
  if (least + 2 < most * (traits.format === PERMITS ? 0.5 : 0.8)) return false;
  const foreign = shares.get(FOREIGN)?.turns;
  // A fair lock that nobody queues for is raced for in the open.
  if (foreign === undefined || members.length < (traits.isFair ? 2 : 1)) return true;
  return foreign >= most / 2 && members.reduce((sum, turns) => sum + turns) >= foreign / 2;
}

/** Parties that all want a name without a pause get even numbers of turns. A streak is one turn. */
export const evenShares: Check = ({ events, loop, plan }, fail) => {
  // A process whose loop is blocked takes no turns.
  if (plan.holdersStall) return;
  const tallies = new Map<Resource, Map<string, Share>>();
  const latest = new Map<Resource, Share>();
  // By then every task has started, and has subscribed.
  const warmedUp = 120 + 30 * plan.latency;
  const streak = 20 + 16 * plan.latency;

  function tally(resource: Resource, until: number): Map<string, Share> {
    const shares = new Map<string, Share>();
    tallies.set(resource, shares);
    loop.at(until, () => {
      const counts = [...shares].map(([party, { turns }]) => `${party} ${turns}`);
      if (!areEven(resource, shares))
        fail(`The turns at ${resource.name} are ${counts.join(', ')}`);
    });
    return shares;
  }

  events.on('callBegan', (call) => {
    const [resource] = call.resources;
    const until = resource?.traits.steadyUntil ?? 0;
    if (resource === undefined || call.weight === 0 || loop.now >= until) return;
    const shares = tallies.get(resource) ?? tally(resource, until);
    if (!shares.has(partyOf(call))) shares.set(partyOf(call), { turns: 0, since: -Infinity });
  });

  events.on('granted', ({ call }) => {
    const [resource] = call.resources as [Resource];
    const party = partyOf(call);
    const share = tallies.get(resource)?.get(party);
    if (share === undefined || loop.now < warmedUp) return;
    const { format, handsOver } = resource.traits;
    // Several clients hold permits at once, so another's grant does not end a streak.
    const goesOn =
      format === PERMITS || (handsOver && party !== FOREIGN && latest.get(resource) === share);
    latest.set(resource, share);
    if (goesOn && loop.now - share.since < streak) return;
    share.turns++;
    share.since = loop.now;
  });
};
