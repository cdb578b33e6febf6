// Who a caller is, as a table: the rules of docs/threads.md, with no Redis and no async context.
import { expect } from 'chai';
import { ContextHold } from '../../dist/context/context-hold.js';
import { contextPlus, findHold } from '../../dist/context/context.js';
import { ObjectUse } from '../../dist/context/object-use.js';
import { Thread } from '../../dist/context/thread.js';
import { withVisit } from '../../dist/context/visits.js';
import { holdsOfCall, resolveCaller } from '../../dist/lock/caller.js';

class PlainHold extends ContextHold {
  signal = new AbortController().signal;
  claimsThread = true;

  constructor(name, outer) {
    super();
    this.name = this.lockId = name;
    this.identity = outer?.identity ?? this;
  }

  check() {
    return this.findable;
  }

  release() {
    this.onReleased();
  }
}

const lockIn = (mode) => ({
  name: 'a',
  lockId: 'a',
  isExplicit: mode === 'explicit',
  concerns: (lockId) => lockId === 'a',
});

/** A lock object, and the steps that a row is made of. */
function scene() {
  const use = new ObjectUse();
  const take = ({ name = 'a', outer, by, scoped = false } = {}) => {
    const hold = Object.assign(new PlainHold(name, outer), { scoped });
    by?.thread?.add(hold);
    if (name === 'a') {
      use.begin(outer?.identity);
      use.grant(hold, by);
    }
    return hold;
  };
  return {
    use,
    take,
    holding: (...holds) => holds.reduce(contextPlus, undefined),
    inThread: () => ({ thread: new Thread() }),
    after: (visit) => ({ visits: withVisit(undefined, visit) }),
  };
}

// A row gives the caller, and the hold that is in question. Then come the ways in which its
// unlock() finds that hold under implicit and explicit re-entry, if it does.
const UNLOCKS = {
  'rule 1: the flow that awaited it': [
    ({ take, holding }, hold = take()) => [holding(hold), hold],
    'flow',
    'flow',
  ],
  'rule 1: the innermost of its levels': [
    ({ take, holding }, outer = take(), hold = take({ outer })) => [holding(outer, hold), hold],
    'flow',
    'flow',
  ],
  'rule 1: the outer level, once the inner is released': [
    ({ take, holding }, outer = take(), inner = take({ outer })) => {
      const caller = holding(outer, inner);
      inner.release();
      return [caller, outer];
    },
    'flow',
    'flow',
  ],
  'rule 1: a flow that holds another name': [({ take, holding }) => [holding(take({ name: 'b' }))]],
  'rule 3: any code in the thread, oldest first': [
    ({ take, inThread }, by = inThread(), oldest = take({ by })) => {
      take({ by, outer: oldest });
      return [by, oldest];
    },
    'thread',
    'thread',
  ],
  "rule 3: code in the thread, beside a withLock's hold": [
    ({ take, inThread }, by = inThread()) => [by, take({ by, scoped: true })],
  ],
  'rule 3: another thread': [({ take, inThread }) => [inThread(), take({ by: inThread() })]],
  "rule 3: the thread's own caller": [
    ({ take, inThread }) => [undefined, take({ by: inThread() })],
  ],
  'rule 4: the caller of a helper': [({ take }) => [undefined, take()], 'object'],
  "rule 4: a stranger to a withLock's hold": [({ take }) => [undefined, take({ scoped: true })]],
  'rule 4: a caller inside a thread': [({ take, inThread }) => [inThread(), take()]],
  'rule 4: a flow whose own call is over': [({ take, after, use }) => [after(use.ownCall), take()]],
  'rule 4: a flow that has unlocked for an earlier helper': [
    ({ take, after, use }) => [after(use.newHelperVisit()), take()],
  ],
  'rule 4: the same flow, for a helper that it called since': [
    ({ take, after, use }, by = after(use.newHelperVisit())) => [by, take({ by })],
    'object',
  ],
  'rule 6: anyone, once two threads have shared the object': [
    ({ take, use }, hold = take()) => {
      use.begin(undefined);
      use.remove();
      return [undefined, hold];
    },
  ],
};

// A row gives the caller, its `hold` option, and what it would re-enter. Then come whether it does
// under implicit and explicit re-entry, or the code of the error.
const CALLS = {
  'under a hold': [({ take, holding }, hold = take()) => [holding(hold), undefined, hold], true],
  'in the thread that took a hold, but not under it': [
    ({ take, inThread }, by = inThread()) => [by, undefined, take({ by })],
  ],
  'given a hold': [({ take }, hold = take()) => [undefined, hold, hold], true, true],
  'given an outer level, under an inner one': [
    ({ take, holding }, outer = take(), inner = take({ outer })) => [holding(inner), outer, inner],
    true,
  ],
  'given a hold of another name': [
    ({ take }) => [undefined, take({ name: 'b' })],
    'INVALID_ARGUMENT',
    'INVALID_ARGUMENT',
  ],
  'given a hold that is released': [
    ({ take }, hold = take()) => {
      hold.release();
      return [undefined, hold];
    },
    'LOCK_NOT_HELD',
    'LOCK_NOT_HELD',
  ],
};

for (const [column, mode] of ['implicit', 'explicit'].entries()) {
  describe(`the resolver of callers (${mode})`, () => {
    for (const [who, [arrange, ...ways]] of Object.entries(UNLOCKS)) {
      const through = ways[column];
      it(`${through ? 'lets' : 'does not let'} unlock, ${who}`, () => {
        const steps = scene();
        const [caller, hold] = arrange(steps);
        const found = resolveCaller(lockIn(mode), caller, steps.use);
        expect(found?.through).to.equal(through);
        expect(found?.hold).to.equal(through && hold);
      });
    }

    for (const [who, [arrange, ...results]] of Object.entries(CALLS)) {
      const result = results[column] ?? false;
      it(`answers ${result} to a re-entry ${who}`, () => {
        const [caller, given, hold] = arrange(scene());
        const reenters = () => findHold(holdsOfCall(lockIn(mode), caller, given), 'a') === hold;
        if (typeof result === 'string') expect(reenters).to.throw().with.property('code', result);
        else expect(reenters()).to.equal(result);
      });
    }
  });
}
