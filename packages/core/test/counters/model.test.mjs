import { randomBytes } from 'node:crypto';
import { expect } from 'chai';
import fc from 'fast-check';
import { failsWith, useRedis } from '../support/fixture.mjs';

const CLIENTS = 3;
const HOUR = 3_600_000;
const RUNS = { seed: 20_240_404, numRuns: 60 };

const small = (min, max) => fc.integer({ min, max });

/** Lists of steps, each the name of one of `rules`, the client that takes it, and its arguments. */
function stepsOf(rules) {
  const choices = Object.entries(rules).map(([rule, { args = [], weight = 1 }]) => ({
    weight,
    arbitrary: fc.record({
      rule: fc.constant(rule),
      client: fc.nat(CLIENTS - 1),
      args: fc.tuple(...args),
    }),
  }));
  return fc.array(fc.oneof(...choices), { maxLength: 40, size: 'max' });
}

describe('the semaphores against a model', () => {
  const t = useRedis();

  async function checkAgainstModel({ factory, newModel, rules, compare }) {
    const clients = Array.from({ length: CLIENTS }, () => t.client());
    let run = 0;
    const property = fc.asyncProperty(stepsOf(rules), async (steps) => {
      const name = `${t.name}${++run}`;
      const model = newModel();
      for (const { rule, client, args } of steps) {
        await rules[rule].run(clients[client][factory](name), model, ...args);
        await compare(clients[(client + 1) % CLIENTS][factory](name), model);
      }
    });
    await fc.assert(property, RUNS);
  }

  it('agrees with it on the counting semaphore', () => {
    function add(model, change) {
      model.free += change;
      model.exists ||= change !== 0;
    }

    return checkAgainstModel({
      factory: 'getSemaphore',
      newModel: () => ({ exists: false, free: 0 }),
      compare: async (semaphore, model) =>
        expect(await semaphore.availablePermits()).to.equal(model.free),
      rules: {
        trySetPermits: {
          args: [small(0, 6)],
          async run(semaphore, model, permits) {
            expect(await semaphore.trySetPermits(permits)).to.equal(!model.exists);
            if (!model.exists) Object.assign(model, { exists: true, free: permits });
          },
        },
        tryAcquire: {
          weight: 3,
          args: [small(0, 3)],
          async run(semaphore, model, permits) {
            const fits = permits === 0 || permits <= model.free;
            expect(await semaphore.tryAcquire(permits)).to.equal(fits);
            if (fits) model.free -= permits;
          },
        },
        race: {
          args: [small(2, 6)],
          async run(semaphore, model, callers) {
            const calls = Array.from({ length: callers }, () => semaphore.tryAcquire());
            const winners = (await Promise.all(calls)).filter(Boolean).length;
            expect(winners).to.equal(Math.max(Math.min(callers, model.free), 0));
            model.free -= winners;
          },
        },
        release: {
          weight: 3,
          args: [small(0, 3)],
          async run(semaphore, model, permits) {
            await semaphore.release(permits);
            add(model, permits);
          },
        },
        addPermits: {
          args: [small(-4, 4)],
          async run(semaphore, model, change) {
            await semaphore.addPermits(change);
            add(model, change);
          },
        },
        drainPermits: {
          async run(semaphore, model) {
            expect(await semaphore.drainPermits()).to.equal(Math.max(model.free, 0));
            model.free = Math.min(model.free, 0);
          },
        },
      },
    });
  });

  it('agrees with it on the expirable semaphore', () => {
    const free = (model) => model.total - model.held.size;
    // Mostly the latest ids, since those are the likeliest to be held.
    const pick = (model, age) => model.issued.at(-1 - (age % model.issued.length));
    const pickSeveral = (model, ages) => [...new Set(ages.map((age) => pick(model, age)))];
    const age = fc.nat(5);
    const ages = fc.array(age, { minLength: 1, maxLength: 3 });

    return checkAgainstModel({
      factory: 'getPermitExpirableSemaphore',
      newModel: () => ({
        exists: false,
        total: 0,
        /** The lease of each held permit. */
        held: new Map(),
        issued: [randomBytes(16).toString('hex')],
      }),
      async compare(semaphore, model) {
        const counts = await Promise.all([
          semaphore.availablePermits(),
          semaphore.acquiredPermits(),
        ]);
        expect(counts).to.deep.equal([free(model), model.held.size]);
      },
      rules: {
        trySetPermits: {
          weight: 2,
          args: [small(0, 8)],
          async run(semaphore, model, total) {
            expect(await semaphore.trySetPermits(total)).to.equal(!model.exists);
            if (!model.exists) Object.assign(model, { exists: true, total });
          },
        },
        setPermits: {
          args: [small(0, 8)],
          async run(semaphore, model, total) {
            await semaphore.setPermits(total);
            Object.assign(model, { exists: true, total });
          },
        },
        addPermits: {
          args: [small(-2, 4)],
          async run(semaphore, model, change) {
            await semaphore.addPermits(change);
            model.total += change;
            model.exists ||= change !== 0;
          },
        },
        tryAcquire: {
          weight: 5,
          args: [small(1, 3), fc.constantFrom(0, HOUR)],
          async run(semaphore, model, permits, lease) {
            const ids = await semaphore.tryAcquire({ permits, lease });
            expect(ids?.length).to.equal(permits <= free(model) ? permits : undefined);
            for (const id of ids ?? []) {
              expect(model.issued).not.to.include(id);
              model.issued.push(id);
              model.held.set(id, lease || 30_000);
            }
          },
        },
        release: {
          weight: 2,
          args: [ages],
          async run(semaphore, model, chosen) {
            const ids = pickSeveral(model, chosen);
            const releasing = semaphore.release(ids);
            if (!ids.every((id) => model.held.has(id)))
              return failsWith('LOCK_NOT_HELD', releasing);
            await releasing;
            for (const id of ids) model.held.delete(id);
          },
        },
        tryRelease: {
          weight: 2,
          args: [age],
          async run(semaphore, model, chosen) {
            const id = pick(model, chosen);
            expect(await semaphore.tryRelease(id)).to.equal(model.held.delete(id));
          },
        },
        tryReleaseSeveral: {
          args: [ages],
          async run(semaphore, model, chosen) {
            const ids = pickSeveral(model, chosen);
            const held = ids.filter((id) => model.held.delete(id));
            expect(await semaphore.tryRelease(ids)).to.equal(held.length);
          },
        },
        updateLeaseTime: {
          args: [age, fc.constantFrom(HOUR / 2, 2 * HOUR)],
          async run(semaphore, model, chosen, lease) {
            const id = pick(model, chosen);
            expect(await semaphore.updateLeaseTime(id, lease)).to.equal(model.held.has(id));
            if (model.held.has(id)) model.held.set(id, lease);
          },
        },
        getLeaseTime: {
          weight: 2,
          args: [age],
          async run(semaphore, model, chosen) {
            const id = pick(model, chosen);
            const lease = model.held.get(id);
            if (lease === undefined) await failsWith('LOCK_NOT_HELD', semaphore.getLeaseTime(id));
            else expect(await semaphore.getLeaseTime(id)).to.be.within(lease - 25_000, lease);
          },
        },
        expire: {
          args: [age],
          async run({ name }, model, chosen) {
            const id = pick(model, chosen);
            await t.redis.zadd(`{${name}}:timeout`, 'XX', 1, Buffer.from(id, 'hex'));
            model.held.delete(id);
          },
        },
      },
    });
  });
});
