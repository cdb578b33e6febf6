import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import DataLoader from 'dataloader';
import PQueue from 'p-queue';
import { FORMS, gate } from './support/forms.mjs';
import { INTRUDERS } from './support/intruders.mjs';
import { anotherFlow, KINDS, useKinds } from './support/kinds.mjs';

describe('a call that the holder does not await', () => {
  const { t, open } = useKinds();

  /** Longer than a false entry takes: a look at who awaits the call, and a request. */
  async function timeToGetIn() {
    for (let round = 0; round < 3; round++) await Promise.all([sleep(3), t.redis.ping()]);
  }

  /** Plays an intruder, and gives what happened in order. The job is in the holder's form. */
  async function play(intruder, form, { kind = 'plain', strangerHoldsAnother = false } = {}) {
    const { client, lock, newLock, isTaken } = open(kind);
    const elsewhere = anotherFlow();
    const [asked, done] = [gate(), gate()];
    const stay = asked.opened.then(timeToGetIn);
    const [story, owners, strangers] = [[], new Set(), []];

    async function job() {
      story.push('job asks');
      asked.open();
      try {
        await form(lock, ({ owner }) => void (story.push('job enters'), owners.add(owner)));
      } catch (error) {
        story.push(error);
      }
      done.open();
    }
    const holder = (work) =>
      form(lock, async ({ owner }) => {
        story.push('holder enters');
        owners.add(owner);
        await work();
        await stay;
        story.push('holder leaves');
      });
    function stranger(work) {
      const underAnother = () => form(newLock(`${t.name}other`), work);
      strangers.push(elsewhere(strangerHoldsAnother ? underAnother : work));
    }
    const briefly = (promise) => Promise.race([promise, stay]);

    await intruder({ client, holder, stranger, elsewhere, job, briefly, defer: t.defer });
    await Promise.all([done.opened, ...strangers]);
    expect(await isTaken()).to.equal(false);
    expect(owners.size, 'owners').to.equal(2);
    return story;
  }
  const IN_TURN = ['holder enters', 'job asks', 'holder leaves', 'job enters'];

  for (const [how, form] of Object.entries(FORMS)) {
    describe(`under ${how}`, () => {
      for (const [what, intruder] of Object.entries(INTRUDERS)) {
        it(`waits: ${what}`, async () => {
          expect(await play(intruder, form)).to.deep.equal(IN_TURN);
          // The stranger's chain then has a holder in it too, and from the very same function.
          const story = await play(intruder, form, { strangerHoldsAnother: true });
          expect(story).to.deep.equal(IN_TURN);
        });
      }

      const COMMON = [
        'the next job in p-queue',
        "a job in the holder's DataLoader batch",
        'a listener of an emitter',
      ];
      for (const kind of KINDS.filter((each) => each !== 'plain')) {
        it(`is another thread to a ${kind} lock`, async () => {
          for (const what of COMMON) {
            const story = await play(INTRUDERS[what], form, { kind });
            // A second reader gets in, under an owner of its own.
            if (kind === 'read') expect(story, what).to.have.members(IN_TURN);
            else expect(story, what).to.deep.equal(IN_TURN);
          }
        });
      }

      it('keeps a reader from the write lock, and has a writer wait for the read lock', async () => {
        const pair = t.client().getReadWriteLock(t.name);
        const sides = [pair.readLock(), pair.writeLock()];
        for (const [outer, inner] of [sides, sides.toReversed()]) {
          const story = [];
          let call;
          await form(outer, async () => {
            call = form(inner, () => story.push('job enters'));
            await timeToGetIn();
            story.push('holder leaves');
          });
          await call;
          expect(story).to.deep.equal(['holder leaves', 'job enters']);
        }
      });

      it('waits for a lock that is not reentrant, where an awaited call is refused', async () => {
        const lock = t.client().getNonReentrantLock(t.name);
        let call;
        await form(lock, async () => {
          call = form(lock, () => 'granted');
          await timeToGetIn();
          const nested = await form(lock, expect.fail).catch(({ code }) => code);
          expect(nested).to.equal('LOCK_ALREADY_HELD');
        });
        expect(await call).to.equal('granted');
      });

      const RUNNERS = {
        'p-queue'() {
          const queue = new PQueue({ concurrency: 1 });
          return (job) => [queue.add(() => sleep(1)), () => queue.add(job)];
        },
        DataLoader() {
          const loader = new DataLoader(async (jobs) => jobs.map((job) => job()));
          return (job) => [loader.load(() => undefined), () => loader.load(job)];
        },
        'an emitter'() {
          const events = new EventEmitter();
          return (job) => [
            sleep(1).then(() => events.emit('audit')),
            () => new Promise((resolve) => events.once('audit', () => resolve(job()))),
          ];
        },
      };
      for (const [what, newRunner] of Object.entries(RUNNERS)) {
        it(`loses no update through ${what}`, async () => {
          const lock = t.client().getLock(t.name);
          const [elsewhere, key] = [anotherFlow(), `${t.name}balance`];
          const deposit = (amount, meanwhile) =>
            form(lock, async () => {
              const balance = Number(await t.redis.get(key));
              await meanwhile?.();
              await t.redis.set(key, balance + amount);
            });
          let second;
          await t.redis.set(key, 100);
          await deposit(50, async () => {
            const [own, queueJob] = newRunner()(() => deposit(5));
            second = elsewhere(queueJob);
            await own;
            await timeToGetIn();
          });
          await second;
          expect(await t.redis.get(key)).to.equal('155');
        });
      }
    });
  }

  it('waits though it is a second run of the very function that holds', async () => {
    const { lock } = open('plain');
    const events = new EventEmitter();
    const story = [];
    async function handle(who) {
      await lock.lock();
      story.push(`${who} enters`);
      events.emit('handled');
      await timeToGetIn();
      story.push(`${who} leaves`);
      await lock.unlock();
    }
    const second = new Promise((resolve) => events.once('handled', () => resolve(handle('b'))));
    await Promise.all([handle('a'), second]);
    expect(story).to.deep.equal(['a enters', 'a leaves', 'b enters', 'b leaves']);
  });

  it('waits though a run of that function, which took no lock, awaits it', async () => {
    const { lock } = open('plain');
    const story = [];
    let second;
    async function handle(locks, work) {
      if (locks) await lock.lock();
      await work();
      if (locks) await lock.unlock();
    }
    await handle(true, async () => {
      second = handle(false, () => lock.withLock(() => story.push('job enters')));
      await timeToGetIn();
      story.push('holder leaves');
    });
    await second;
    expect(story).to.deep.equal(['holder leaves', 'job enters']);
  });

  it('waits though it is the last thing that a holder starts before it returns', async () => {
    const { lock } = open('plain');
    const older = gate();
    let isGranted;
    async function other() {
      await sleep(1);
      isGranted = await lock.tryLock(20);
      older.open();
    }
    async function holder() {
      await lock.tryLock(0, 60_000);
      void other();
      return older.opened;
    }
    await holder();
    expect(isGranted).to.equal(false);
  });

  it('is refused when it is the next tick of a poller under tryLock()', async () => {
    const { lock } = open('plain');
    const [ticks, refusals] = [[], gate()];
    let [runs, refused] = [0, 0];
    async function tick() {
      const isGranted = await lock.tryLock();
      if (ticks.length < 5) setTimeout(() => ticks.push(tick()), 1);
      if (isGranted) runs++;
      else refused++;
      if (runs + refused === 5) refusals.open();
      if (!isGranted) return;
      await refusals.opened;
      await lock.unlock();
    }
    ticks.push(tick());
    await refusals.opened;
    await Promise.all(ticks);
    expect({ runs, refused }).to.deep.equal({ runs: 1, refused: 4 });
  });

  it("does not count as the holder's thread, though it can see the hold", async () => {
    const { lock } = open('plain');
    const look = async () => [await lock.isHeldByCurrentThread(), await lock.getHoldCount()];
    for (const form of Object.values(FORMS)) {
      await form(lock, async (hold) => {
        const later = (job) => new Promise((resolve) => setImmediate(() => void job(resolve)));
        expect(await later(async (say) => say(await look()))).to.deep.equal([false, 0]);
        expect(await later((say) => say(lock.hold))).to.equal(hold);
        expect(await look()).to.deep.equal([true, 1]);
      });
    }
  });

  it('is not told that it has the lock under explicit re-entry either', async () => {
    const askInListener = (lock) =>
      new Promise((resolve) => {
        const listener = async () => resolve(await lock.isHeldByCurrentThread());
        new EventEmitter().on('changed', listener).emit('changed');
      });
    const { lock } = open('plain', { reentry: 'explicit' });
    await lock.lock();
    const answers = [await lock.isHeldByCurrentThread(), await askInListener(lock)];
    await lock.unlock();
    expect(answers).to.deep.equal([true, false]);
  });

  it('joins a flight of the same name, where an awaited call is refused', async () => {
    const flight = t.client().getSingleFlight(t.name);
    let joined;
    const result = await flight.run(async () => {
      joined = flight.run(() => 'second run');
      await timeToGetIn();
      const own = await sleep(1)
        .then(() => flight.run(expect.fail))
        .catch(({ code }) => code);
      return `first run, ${own}`;
    });
    expect([result, await joined]).to.deep.equal(Array(2).fill('first run, LOCK_ALREADY_HELD'));
  });
});
