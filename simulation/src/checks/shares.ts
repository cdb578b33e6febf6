import type { Call } from '../ledger/call.js';
import { PERMITS } from '../ledger/formats.js';
import { FOREIGN } from '../ledger/ledger.js';
import type { Resource } from '../ledger/resource.js';
import { type Check, firstLook } from './check.js';

/** One party's turns at one name. */
interface Share {
  turns: number;
  /** When its latest turn began. */
  since: number;
  readonly tasks: Set<string>;
}

/** Who competes: each waiter for what is fair, and otherwise each client. */
function partyOf({ thread, label, resources }: Call): string {
  if (label.startsWith(FOREIGN)) return FOREIGN;
  return resources[0]?.traits.isFair ? thread.name : thread.process.name;
}

function areEven({ traits, deployment }: Resource, shares: ReadonlyMap<string, Share>): boolean {
  const members = [...shares].flatMap(([party, share]) => (party === FOREIGN ? [] : share));
  const most = Math.max(...members.map(({ turns }) => turns));
  // Without streaks, a client's next waiter joins as its turn begins. It can so come before the
  // lone task of another, which is on its way back from its own turn.
  const mayLag = !traits.isFair && !traits.handsOver && traits.format !== PERMITS;
  const isShort = ({ turns, tasks }: Share): boolean =>
    turns + 2 < most * (mayLag && tasks.size === 1 ? 0.5 : 0.8);
  if (members.some(isShort)) return false;
  const foreign = shares.get(FOREIGN)?.turns;
  if (foreign === undefined || members.length === 0) return true;
  // A lone task leaves the line empty, so the lock is raced for in the open, and the quicker wins.
  const isRace = members.length === 1 && members[0]?.tasks.size === 1;
  const ours = members.reduce((sum, { turns }) => sum + turns, 0);
  // The two sides get equal time, in which fewer of our turns fit if each waits for a replica.
  const least = foreign / (deployment.hasReplica ? 8 : 2);
  return foreign >= most / 2 && (isRace || ours >= least);
}

/** Parties that all want a name without a pause get even numbers of turns. A streak is one turn. */
export const evenShares: Check = ({ events, loop, plan }, fail) => {
  // A process whose loop is blocked takes no turns.
  if (plan.holdersStall) return;
  // Such a look for replicas holds up first grants, and those behind them, for most of the rush.
  if (firstLook(plan) > 0) return;
  const tallies = new Map<Resource, Map<string, Share>>();
  const latest = new Map<Resource, Share>();
  const shared = new Set<Resource>();
  // By then every task has started, and has subscribed.
  const warmedUp = 120 + 30 * plan.latency;
  // The product's streak has eight round trips, which include any wait for a replica.
  const streak = 20 + 16 * (plan.latency + (plan.startsWithReplica ? plan.replicaLag : 0));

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
    if (call.weight < resource.traits.capacity) shared.add(resource);
    const shares = tallies.get(resource) ?? tally(resource, until);
    const share = shares.get(partyOf(call)) ?? { turns: 0, since: -Infinity, tasks: new Set() };
    shares.set(partyOf(call), share);
    share.tasks.add(call.thread.name);
  });

  events.on('granted', ({ call }) => {
    const [resource] = call.resources as [Resource];
    const party = partyOf(call);
    const share = tallies.get(resource)?.get(party);
    if (share === undefined || loop.now < warmedUp) return;
    const { format, handsOver } = resource.traits;
    const hasStreaks = (handsOver || format === PERMITS) && party !== FOREIGN;
    // Several clients hold permits or read at once, so another's grant does not end a streak.
    const goesOn = shared.has(resource) || (hasStreaks && latest.get(resource) === share);
    latest.set(resource, share);
    if (goesOn && loop.now - share.since < streak) return;
    share.turns++;
    share.since = loop.now;
  });
};
