import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith } from '../support/fixture.mjs';
import { FORMS, ownerOf } from './support/forms.mjs';
import { KINDS, useKinds } from './support/kinds.mjs';
import { HIDDEN } from './support/nestings.mjs';

describe('a call that waits for its own holder through a hidden link', () => {
  const { t, open } = useKinds();
  const never = () => expect.fail('It got in');

  for (const [what, link] of Object.entries(HIDDEN)) {
    describe(`such as ${what}`, () => {
      it('gets LOCK_TIMEOUT or false when its wait ends', async () => {
        const { lock } = open('plain');
        for (const form of Object.values(FORMS)) {
          await form(lock, async (hold) => {
            const call = () => lock.withLock(never, { wait: 10 });
            expect((await failsWith('LOCK_TIMEOUT', link(call))).message).to.include('{ hold }');
            expect(await link(() => lock.tryLock(10))).to.equal(false);
            expect(await link(() => lock.tryLock())).to.equal(false);
            expect(hold.isValid).to.equal(true);
          });
        }
      });

      it('re-enters with { hold }, and so does what it awaits', async () => {
        const { lock } = open('plain');
        const nested = () => lock.withLock(ownerOf, { wait: 8_000 });
        for (const form of Object.values(FORMS)) {
          await form(lock, async (hold) => {
            expect(await link(() => lock.withLock(nested, { hold }))).to.equal(hold.owner);
          });
        }
      });
    });
  }

  // One test, since each of these takes ten seconds.
  it('fails with DEADLOCK after 10 s if it has no wait, and no other call does', async () => {
    const { client, newLock } = open('plain');
    const link = HIDDEN['p-retry 6'];
    const scenes = {};
    const name = () => `${t.name}${Object.keys(scenes).length}.`;

    async function expectDeadlock(waiting, hold) {
      const start = performance.now();
      const { message } = await failsWith('DEADLOCK', waiting);
      expect(performance.now() - start).to.be.above(9_900);
      for (const remedy of ['{ hold }', 'client.thread', 'wait']) {
        expect(message).to.include(remedy);
      }
      expect(hold.isValid).to.equal(true);
    }
    let notYetWaiting = 0;
    function deadlock(form, through, outer, inner = outer) {
      notYetWaiting++;
      function call() {
        notYetWaiting--;
        return form(inner, never);
      }
      return form(outer, (hold) => expectDeadlock(() => through(call), hold));
    }

    for (const how of ['withLock', 'lock()']) {
      const form = FORMS[how];
      for (const [what, each] of Object.entries(HIDDEN)) {
        scenes[`${how}, ${what}`] = deadlock(form, each, newLock(name()));
      }
      for (const kind of KINDS.filter((each) => each !== 'read')) {
        scenes[`${how}, a ${kind} lock`] = deadlock(form, link, open(kind).newLock(name()));
      }
      for (const [outer, inner] of [
        ['readLock', 'writeLock'],
        ['writeLock', 'readLock'],
      ]) {
        const pair = client.getReadWriteLock(name());
        scenes[`${how}, ${inner} under ${outer}`] = deadlock(
          form,
          link,
          pair[outer](),
          pair[inner](),
        );
      }
      // Bluebird runs the callbacks of one tick in the async context of the first.
      await until(() => notYetWaiting === 0);
    }
    const flight = client.getSingleFlight(name());
    scenes['a flight'] = flight.run(async () => {
      await failsWith(
        'DEADLOCK',
        link(() => flight.run(never)),
      );
    });

    const allFailed = Promise.allSettled(Object.values(scenes));
    async function outlasts(lock, start) {
      let call;
      await lock.withLock(async () => {
        call = start(lock).catch((error) => error);
        await allFailed;
        await sleep(300);
      });
      expect(await call).to.equal('granted');
    }
    const granted = () => 'granted';
    scenes['a call with a wait'] = outlasts(newLock(name()), (lock) =>
      lock.withLock(granted, { wait: 50_000 }),
    );
    scenes['a wait of Infinity'] = outlasts(newLock(name()), (lock) =>
      lock.withLock(granted, { wait: Infinity }),
    );
    scenes['tryLock(Infinity)'] = outlasts(newLock(name()), (lock) =>
      lock.tryLock(Infinity).then((isGranted) => isGranted && granted()),
    );
    scenes['a call in client.thread'] = outlasts(newLock(name()), (lock) =>
      client.thread(() => lock.withLock(granted)),
    );
    // Its own holder has left, so it is an ordinary waiter behind another client.
    async function outlivesItsHolder(lock, rival) {
      const inLine = [];
      await lock.withLock(async () => {
        inLine.push(client.thread(() => rival.withLock(() => outlastAll())));
        await untilWaiting(lock.name);
        inLine.push(lock.withLock(granted));
        await t.redis.ping();
      });
      expect((await Promise.all(inLine))[1]).to.equal('granted');
    }
    const outlastAll = () => allFailed.then(() => sleep(1_000));
    const untilWaiting = (lockName) =>
      until(async () => (await t.channels()).some((channel) => channel.includes(lockName)));
    const fair = name();
    scenes['a call whose holder has left'] = outlivesItsHolder(
      client.getFairLock(fair),
      t.client().getFairLock(fair),
    );

    const outcomes = await Promise.allSettled(Object.values(scenes));
    const failures = Object.keys(scenes).flatMap((what, at) =>
      outcomes[at].status === 'rejected' ? [`${what}: ${outcomes[at].reason}`] : [],
    );
    expect(failures).to.deep.equal([]);
  });
});
