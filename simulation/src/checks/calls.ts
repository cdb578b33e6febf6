import { type Call, codeOf, nameOf } from '../ledger/call.js';
import { OTHER_DATA } from '../ledger/formats.js';
import { offersIn, placeNameOf, placesIn } from '../ledger/lines.js';
import type { Resource } from '../ledger/resource.js';
import { type Action, actionsOf, isAttempt, isStaying } from '../network/requests.js';
import type { Request } from '../redis/request.js';
import { DRIFT, TIMER_LATENESS } from '../world/process.js';
import { type Check, firstLook, ms } from './check.js';

// A timer is set in whole milliseconds.
const ROUNDING = 1;

/** A call settles within `wait + responseTimeout`, and at once if it is aborted. */
export const deadlines: Check = ({ events, ledger, loop, plan }, fail) => {
  const { responseTimeout } = plan.settings;
  events.on('timePassed', () => {
    for (const call of ledger.calls) {
      const { state, resumedAt } = call.thread.process;
      if (state !== 'running') continue;
      if (call.signal?.aborted && loop.now > resumedAt)
        fail(`${nameOf(call)} has outlived its abort`);
      // A wait that ends during a pause has its last attempt after it.
      const waitEnd = Math.max(call.startedAt + call.wait / (1 - DRIFT), resumedAt);
      if (loop.now > waitEnd + (responseTimeout + ROUNDING) / (1 - DRIFT) + TIMER_LATENESS) {
        fail(`${nameOf(call)} is still open after ${ms(loop.now - call.startedAt)}`);
      }
    }
  });
};

/**
 * "Busy" comes only after the whole wait, and only as the word of a Redis that had it taken. An
 * attempt that was already out when the wait ended may also have been told to let others go first.
 */
export const honestRefusals: Check = ({ events, ledger, loop }, fail) => {
  const seenTaken = new WeakSet<Call>();
  const answers = new WeakMap<Call, { request: Request; at: number }>();
  const offerEnds = new Map<string, number>();
  const deferred = new WeakSet<Request>();
  const isFor = (call: Call, name: string): boolean =>
    call.resources.some((each) => each.name === name);
  const look = (call: Call, roomOf: (resource: Resource) => number): void => {
    // A free lock may be kept for those in its line.
    const isTaken = (each: Resource): boolean => each.traits.isStrict || roomOf(each) < call.weight;
    if (!seenTaken.has(call) && call.resources.some(isTaken)) seenTaken.add(call);
  };
  events.on('callBegan', (call) => look(call, (resource) => resource.room()));
  events.on('executed', (execution) => {
    const { server, request } = execution;
    for (const call of ledger.waiting()) look(call, (resource) => resource.room(server.store));
    for (const { name, endsAt } of offersIn(execution)) offerEnds.set(name, endsAt);
    const isKept = ({ name, args: [line = '', , owner = ''] }: Action): boolean =>
      loop.now < (offerEnds.get(name) ?? 0) ||
      placesIn(server.store, line).some((place) => place !== placeNameOf(owner));
    if (actionsOf(request).filter(isStaying).some(isKept)) deferred.add(request);
  });
  events.on('answered', (request) => {
    for (const { name } of actionsOf(request).filter(isAttempt)) {
      for (const call of ledger.waiting()) {
        if (call.thread.process === request.sender && isFor(call, name))
          answers.set(call, { request, at: loop.now });
      }
    }
  });
  events.on('callEnded', (call, outcome) => {
    if (outcome !== 'busy' || call.isBranch) return;
    const waitEnd = call.startedAt + call.wait / (1 + DRIFT);
    const answer = answers.get(call);
    const wasDeferred = answer !== undefined && deferred.has(answer.request);
    if (!seenTaken.has(call) && !wasDeferred)
      fail(`${nameOf(call)} was refused, though it was free throughout`);
    if ((answer?.at ?? -Infinity) < waitEnd) {
      fail(`${nameOf(call)} was refused without an answer from Redis at the end of its wait`);
    }
  });
};

/** Each error has its cause. In particular, one bad key fails its own callers and no others. */
export const justErrors: Check = ({ events, ledger, allFaults, plan }, fail) => {
  events.on('callEnded', (call, outcome) => {
    const { resources, thread, signal } = call;
    const isBadKey = resources.some(({ traits }) => traits.format === OTHER_DATA);
    if (typeof outcome === 'string')
      return isBadKey ? fail(`${nameOf(call)} met no conflict`) : undefined;
    const { error } = outcome;
    const isOutage = call.startedAt < allFaults.calmFrom;
    // A grant that guards a tick is refused once it is later than half of its minHold.
    const tolerance = Math.min(call.lease ?? Infinity, (call.minHold ?? Infinity) / 2);
    const isLeaseSpent = tolerance < firstLook(plan);
    const causes: Record<string, boolean> = {
      KEY_CONFLICT: isBadKey,
      REDIS_UNAVAILABLE: isOutage || isLeaseSpent || !!call.lacksWorker?.(),
      REPLICATION_FAILED: isOutage,
      CLIENT_CLOSED: thread.process.isClosing,
      // Whether it was right to be lost is for the checks of holds and tickets.
      LOCK_LOST:
        call.ticket !== undefined || [...ledger.holds].some((held) => held.thread === thread),
      // Whether there was a cycle is for the check of deadlocks to say.
      DEADLOCK: plan.settings.onDeadlock === 'reject',
    };
    if (signal?.aborted && error === signal.reason) return;
    if (!causes[String(codeOf(error))])
      fail(`${nameOf(call)} failed without cause: ${String(error)}`);
  });
  events.on('executed', ({ changes }) => {
    for (const { name, traits } of ledger.resources) {
      if (traits.format === OTHER_DATA && changes.some(([key]) => key === name))
        fail(`${name} was overwritten`);
    }
  });
};
