// Runs random trees of locks, awaits and detours, and compares who gets in with a model.
//
// The model hands each step the holds that await it, by name. A detour, such as a timer or a shared
// queue, hands on none. A call must re-enter the hold that it was handed, and otherwise be alone.
import { EventEmitter } from 'node:events';
import { expect } from 'chai';
import fc from 'fast-check';
import PQueue from 'p-queue';
import { useRedis } from '../support/fixture.mjs';
import { FORMS } from './support/forms.mjs';

const SEED = Number(process.env.LEASEHOLD_SEED ?? 1);
const RUNS = Number(process.env.LEASEHOLD_RUNS ?? 300);

const PAUSES = {
  none: () => undefined,
  microtask: () => Promise.resolve(),
  tick: () => new Promise((resolve) => process.nextTick(resolve)),
  turn: () => new Promise(setImmediate),
  thenable: () => ({ then: (resolve) => setImmediate(resolve) }),
};

const LINKS = {
  await: async (step) => void (await step()),
  return: async (step) => step(),
  then: (step) => Promise.resolve().then(step),
  finally: (step) => step().finally(() => undefined),
  race: (step) => Promise.race([step(), new Promise(() => undefined)]),
  any: (step) => Promise.any([step()]),
};

/** Each has `step` run later, with nothing that awaits it on behalf of the caller. */
const DETOURS = {
  void: (step) => void step(),
  then: (step) => void Promise.resolve().then(step),
  immediate: (step) => void setImmediate(step),
  tick: (step) => process.nextTick(step),
  queue: (step, { queue }) => void queue.add(step),
  emitter: (step, { events }) => void events.once('step', step).emit('step'),
  // Whichever step comes next starts it, under whatever that one holds.
  mailbox: (step, { mailbox }) => void mailbox.push(step),
};

const keyOf = (table) => fc.constantFrom(...Object.keys(table));
const { program } = fc.letrec((tie) => {
  const steps = fc.array(tie('step'), { minLength: 1, maxLength: 3 });
  const node = (kind, fields) => fc.record({ kind: fc.constant(kind), ...fields });
  const lock = node('lock', { name: fc.nat(1), form: keyOf(FORMS), steps });
  return {
    program: fc.array(lock, { minLength: 2, maxLength: 3 }),
    step: fc.oneof(
      { maxDepth: 4, depthSize: 'xlarge' },
      node('pause', { how: keyOf(PAUSES) }),
      { arbitrary: lock, weight: 3 },
      node('link', { how: keyOf(LINKS), steps }),
      node('all', { steps }),
      { arbitrary: node('detour', { how: keyOf(DETOURS), steps }), weight: 2 },
    ),
  };
});

describe('random programs', () => {
  const t = useRedis();

  async function run(client, flows, tally) {
    const shared = {
      queue: new PQueue({ concurrency: 1 }),
      events: new EventEmitter(),
      mailbox: [],
    };
    const [inside, faults, detours] = [[[], []], [], []];

    function lock({ name: wanted, form, steps }, held) {
      // Names are taken in one order, so that no program deadlocks. That goes for re-entry too,
      // since parallel branches take turns at it.
      const name = held[1] ? 1 : wanted;
      const outer = held[name];
      if (outer) tally.nested++;
      else if (inside[name].length > 0) tally.keptOut++;

      async function section({ owner }) {
        const level = { owner };
        if (inside[name].at(-1) !== outer) faults.push('It got in beside a holder');
        if (outer && owner !== outer.owner) faults.push('It did not re-enter');
        inside[name].push(level);
        try {
          await inOrder(steps, held.with(name, level));
        } finally {
          inside[name].splice(inside[name].indexOf(level), 1);
        }
      }
      return FORMS[form](client.getLock(t.name + name), section, { wait: 10_000 });
    }

    function detour({ how, steps }) {
      const ended = new Promise((resolve) => {
        const step = () => inOrder(steps, [undefined, undefined]).then(() => resolve());
        DETOURS[how](step, shared);
      });
      detours.push(ended);
    }

    const STEPS = {
      lock,
      detour,
      pause: ({ how }) => PAUSES[how](),
      link: ({ how, steps }, held) => LINKS[how](() => inOrder(steps, held)),
      all: ({ steps }, held) => Promise.all(steps.map((step) => inOrder([step], held))),
    };
    async function inOrder(steps, held) {
      for (const step of steps) {
        void shared.mailbox.shift()?.();
        try {
          await STEPS[step.kind](step, held);
        } catch (error) {
          faults.push(error.message);
        }
      }
    }

    await STEPS.all({ steps: flows }, [undefined, undefined]);
    while (detours.length > 0) {
      const drain = setInterval(() => shared.mailbox.shift()?.(), 1);
      await Promise.all(detours.splice(0)).finally(() => clearInterval(drain));
    }
    return faults;
  }

  it('let in every call that its holder awaits, and no other', async () => {
    const client = t.client();
    const tally = { nested: 0, keptOut: 0 };
    const holds = fc.asyncProperty(program, async (flows) => {
      expect(await run(client, flows, tally)).to.deep.equal([]);
    });
    await fc.assert(holds, { seed: SEED, numRuns: RUNS, endOnFailure: true });
    expect(await t.keys()).to.deep.equal([]);
    expect(Math.min(tally.nested, tally.keptOut), 'calls of each sort').to.be.above(RUNS);
  });
});
