import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, failsWith, useRedis } from '../support/fixture.mjs';
import { expectEveryKeyToExpire, holdApart, isFreeFor } from '../support/holds.mjs';
import { untilInLine } from '../support/line.mjs';

const MINUTE = 60_000;

describe('the kinds of lock', () => {
  const fixture = useRedis();
  const tokenOf = (lock) => lock.withLock(({ token }) => token);

  describe('the spin lock', () => {
    it('backs off without subscribing, and gets the lock when it is freed', async () => {
      const holder = fixture.client();
      const held = await holdApart(holder, holder.getLock(fixture.name), { lease: 10 * MINUTE });
      const { client, proxy } = await fixture.faultyClient();
      const attempts = [];
      proxy.onRequest = (text) => text.includes('acquire') && attempts.push(performance.now());
      const taking = holdApart(client, client.getSpinLock(fixture.name));
      await until(() => attempts.length >= 10);
      expect(attempts[9] - attempts[0]).to.be.above(100);
      await held.release();
      await taking;
      expect([...proxy.links].map((link) => link.isSubscriber)).to.eql([false]);
    });

    it('excludes for a user without pub/sub', async () => {
      await fixture.redis.acl('SETUSER', 'spinner', 'on', '>secret', '~*', '+@all', '-@pubsub');
      let inside = 0;
      const work = async () => {
        expect(++inside).to.equal(1);
        await sleep(2);
        inside--;
      };
      const locks = [0, 1].map(() => {
        const redis = fixture.connect({ username: 'spinner', password: 'secret' });
        return fixture.client({ redis }).getSpinLock(fixture.name);
      });
      await Promise.all(Array.from({ length: 10 }, (_, task) => locks[task % 2].withLock(work)));
    });
  });

  describe('the non-reentrant lock', () => {
    it('refuses its holder at once, and makes other threads wait', async () => {
      const client = fixture.client();
      const lock = client.getNonReentrantLock(fixture.name);
      await lock.lock();
      await failsWith('LOCK_ALREADY_HELD', lock.lock());
      await failsWith('LOCK_ALREADY_HELD', lock.tryLock());
      expect(await lock.getHoldCount()).to.equal(1);
      const other = holdApart(client, lock);
      await fixture.untilSubscribed();
      await lock.unlock();
      await (await other).release();
    });
  });

  describe('the fenced lock', () => {
    it('gives each holder a higher safe integer, through hand-overs too', async () => {
      const locks = [0, 1].map(() => fixture.client().getFencedLock(fixture.name));
      expect(await locks[0].getToken()).to.equal(null);
      const tokens = [];
      await Promise.all(
        Array.from({ length: 100 }, (_, task) =>
          locks[task % 2].withLock(({ token }) => tokens.push(token)),
        ),
      );
      expect(tokens).to.eql([...new Set(tokens)].sort((a, b) => a - b));
      expect(tokens.every(Number.isSafeInteger)).to.equal(true);
      expect(await locks[0].getToken()).to.equal(tokens.at(-1));
    });

    it('keeps the token on re-entry, and draws none for a refusal', async () => {
      const lock = fixture.client().getFencedLock(fixture.name);
      const token = await lock.lockAndGetToken();
      expect(await lock.tryLockAndGetToken()).to.equal(token);
      expect(await tokenOf(lock)).to.equal(token);
      expect(await fixture.client().getFencedLock(fixture.name).tryLockAndGetToken()).to.equal(
        null,
      );
      expect(await lock.getToken()).to.equal(token);
    });

    it('draws a token, once, when it re-enters a hold that has none', async () => {
      const client = fixture.client();
      const fenced = client.getFencedLock(fixture.name);
      const earlier = await tokenOf(fenced);
      expect((await client.getLock(fixture.name).lock()).token).to.equal(undefined);
      const token = await tokenOf(fenced);
      expect(token).to.be.above(earlier);
      expect([await tokenOf(fenced), await fenced.getToken()]).to.eql([token, token]);
    });

    it('lets a store refuse the late write of a holder whose lease ran out', async () => {
      const store = { token: 0, value: undefined };
      const save = ({ token }, value) =>
        token >= store.token && Object.assign(store, { token, value });
      const [a, b] = [fixture.client(), fixture.client()];
      const late = await holdApart(a, a.getFencedLock(fixture.name), { lease: 300 });
      await b.getFencedLock(fixture.name).withLock((hold) => save(hold, 'fresh'));
      await aborted(late.signal);
      expect(late.token).to.be.above(0);
      expect(save(late, 'stale')).to.equal(false);
      expect(store.value).to.equal('fresh');
    });

    it('keeps tokens rising after Redis restarts empty', async () => {
      const lock = fixture.client().getFencedLock(fixture.name);
      const before = await tokenOf(lock);
      await fixture.deployment.restartEmpty();
      expect(await fixture.keys()).to.eql([]);
      expect(await tokenOf(lock)).to.be.above(before);
    });

    it('leaves no key for one-off names with tokenTtl, and tokens still rise', async () => {
      const client = fixture.client();
      const useOnce = (index) =>
        tokenOf(client.getFencedLock(fixture.name + index, { tokenTtl: 300 }));
      const tokens = await Promise.all(Array.from({ length: 1_000 }, (_, index) => useOnce(index)));
      await until(async () => (await fixture.keys()).length === 0);
      expect(await useOnce(0)).to.be.above(tokens[0]);
    });

    it("takes no lock when the token's key is the application's", async () => {
      const key = `redisson_lock_token:{${fixture.name}}`;
      await fixture.redis.set(key, 'application data');
      await failsWith('KEY_CONFLICT', fixture.client().getFencedLock(fixture.name).tryLock());
      expect(await fixture.keys()).to.eql([key]);
      expect(await fixture.redis.get(key)).to.equal('application data');
    });
  });

  describe('options', () => {
    for (let bits = 0; bits < 8; bits++) {
      const options = { fair: !!(bits & 1), fenced: !!(bits & 2), reentrant: !!(bits & 4) };

      it(`combine as ${JSON.stringify(options)}`, async () => {
        const client = fixture.client();
        const lock = client.getLock(fixture.name, options);
        const first = await lock.lock();
        if (options.reentrant) expect(await tokenOf(lock)).to.equal(first.token);
        else await failsWith('LOCK_ALREADY_HELD', lock.tryLock());
        const taking = holdApart(client, lock);
        await untilInLine(fixture, 1);
        const { queued } = (await client.inspect(fixture.name)).waiters;
        expect(queued).to.have.length(options.fair ? 1 : 0);
        await lock.unlock();
        const second = await taking;
        if (options.fenced) expect(second.token).to.be.above(first.token);
        else expect(second.token).to.equal(undefined);
      });
    }

    it('reach the lock through the shorthands', async () => {
      const client = fixture.client();
      const kinds = [];
      client.on('acquired', ({ kind }) => kinds.push(kind));
      const fenced = { fenced: true, tokenTtl: MINUTE };
      for (const lock of [
        client.getFairLock(fixture.name, fenced),
        client.getFencedLock(fixture.name, { fair: true, tokenTtl: MINUTE }),
        client.getNonReentrantLock(fixture.name, fenced),
        client.getSpinLock(fixture.name, fenced),
      ]) {
        expect(await tokenOf(lock)).to.equal(await lock.getToken());
        await expectEveryKeyToExpire(fixture);
      }
      expect(kinds).to.eql(['fair', 'fair', 'lock', 'spin']);
    });

    for (const [factory, options, argument] of [
      ['getSpinLock', { fair: true }, 'fair'],
      ['getLock', { fair: 'yes' }, 'fair'],
      ['getFairLock', { fair: false }, 'fair'],
      ['getFencedLock', { fenced: false }, 'fenced'],
      ['getNonReentrantLock', { reentrant: true }, 'reentrant'],
      ['getLock', { tokenTtl: 1_000 }, 'tokenTtl'],
      ['getFencedLock', { tokenTtl: '1s' }, 'tokenTtl'],
    ]) {
      it(`are refused in ${factory}(name, ${JSON.stringify(options)})`, async () => {
        const create = () => fixture.client()[factory](fixture.name, options);
        expect((await failsWith('INVALID_ARGUMENT', create)).message).to.include(argument);
      });
    }
  });

  describe('minHold', () => {
    const pair = (client) => client.getReadWriteLock(fixture.name);
    for (const [kind, lockOf, rivalOf = lockOf] of [
      ['plain', (client) => client.getLock(fixture.name)],
      ['fair', (client) => client.getFairLock(fixture.name)],
      ['write', (client) => pair(client).writeLock(), (client) => pair(client).readLock()],
      ['read', (client) => pair(client).readLock(), (client) => pair(client).writeLock()],
    ]) {
      it(`keeps a ${kind} lock taken without delaying the release`, async () => {
        const client = fixture.client();
        await lockOf(client).withLock(() => undefined, { minHold: 10 * MINUTE, lease: 2_000 });
        expect(await isFreeFor(client, rivalOf(client))).to.equal(false);
        expect(await lockOf(client).remainTimeToLive()).to.be.within(9 * MINUTE, 10 * MINUTE + 10);
        await expectEveryKeyToExpire(fixture);
        expect(await lockOf(client).forceUnlock()).to.equal(true);
        expect(await isFreeFor(client, rivalOf(client))).to.equal(true);
      });

      it(`lets a waiter have a ${kind} lock when it ends, not when the lease would`, async () => {
        const client = fixture.client();
        const startedAt = performance.now();
        const held = await holdApart(client, lockOf(client), { minHold: 300, lease: 10 * MINUTE });
        const taking = holdApart(client, rivalOf(client));
        await fixture.untilSubscribed();
        await held.release();
        await taking;
        expect(performance.now() - startedAt).to.be.at.least(298);
      });
    }

    it('changes nothing once it has passed', async () => {
      const lock = fixture.client().getLock(fixture.name);
      await lock.withLock(() => sleep(30), { minHold: 10 });
      expect(await fixture.keys()).to.eql([]);
    });

    it('counts when only a re-entry asked for it', async () => {
      const lock = fixture.client().getLock(fixture.name);
      await lock.withLock(() => lock.withLock(() => undefined, { minHold: 10 * MINUTE }));
      expect(await lock.remainTimeToLive()).to.be.above(9 * MINUTE);
    });
  });
});
