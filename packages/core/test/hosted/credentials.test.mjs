import { inspect } from 'node:util';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from '../support/fixture.mjs';
import { survivesRenewal, waitsFor } from '../topology/support.mjs';

const shown = (value) => inspect(value, { depth: 9, showHidden: true });

for (const topology of ['single', 'sentinel', 'cluster']) {
  describe(`credentials on ${topology}`, () => {
    const fixture = useRedis(topology);
    let username, password, serial;
    const onServers = (...command) =>
      Promise.all(fixture.deployment.servers.map((server) => server.call(...command)));

    async function rotate() {
      const next = `hunter2-${++serial}`;
      await onServers(
        'acl',
        'setuser',
        username,
        'on',
        '~*',
        '&*',
        '+@all',
        'resetpass',
        `>${next}`,
      );
      password = next;
    }
    beforeEach(() => {
      [username, serial] = [`user-${fixture.name}`, 0];
      return rotate();
    });

    const sources = { 'beside a client': () => fixture.connect({ username, password }) };
    if (topology !== 'sentinel') sources['beside a URL'] = () => fixture.deployment.servers[0].url;

    for (const [how, redis] of Object.entries(sources)) {
      it(`keep holds and waiters when the token rotates and connections drop, ${how}`, async () => {
        const credentials = async () => ({ username, password });
        const newClient = () =>
          fixture.client({ redis: redis(), credentials, watchdogTimeout: 2_400 });
        const client = newClient();
        const hold = await client.getLock(fixture.name).lock();
        const { granted } = await waitsFor(fixture, newClient());
        await rotate();
        const killed = await onServers('client', 'kill', 'user', username);
        expect(Math.max(...killed)).to.be.at.least(3);
        await survivesRenewal(client, hold, 2_400);
        await hold.release();
        await granted;
      });
    }

    it('log open connections in again before the token expires', async () => {
      const successor = `next-${username}`;
      await onServers('acl', 'setuser', successor, 'on', '~*', '&*', '+@all', '>hunter2-next');
      let login = () => ({ username, password, expiresAt: new Date(Date.now() + 400) });
      const newClient = () => fixture.client({ credentials: () => login() });
      const hold = await newClient().getLock(fixture.name).lock(600_000);
      const { granted } = await waitsFor(fixture, newClient());
      const users = async () => (await onServers('client', 'list')).join();
      expect(await users()).to.include(`user=${username}`);
      login = () => ({ username: successor, password: 'hunter2-next' });
      await until(async () => !(await users()).includes(`user=${username}`));
      await hold.release();
      await granted;
    });

    const faults = {
      throws: [
        () => Promise.reject(new Error('the vault is sealed')),
        /credentials function threw.*sealed/,
      ],
      hangs: [() => new Promise(() => undefined), /credentials function gave no answer/],
      'gives a bare string': [() => 'hunter2', /credentials function must give an object/],
      'gives seconds': [() => ({ password: 'hunter2', expiresAt: 1.8e9 }), /epoch milliseconds/],
    };
    for (const [what, [fault, message]] of Object.entries(faults)) {
      it(`name a function that ${what}, and recover with it`, async () => {
        let credentials = fault;
        // Until a user's sentinel object has found its primary, there is nothing to log in to.
        await fixture.untilReachable(fixture.client());
        const client = fixture.client({ credentials: () => credentials(), responseTimeout: 1_000 });
        const events = [];
        client.on('error', (error) => events.push(error));
        const error = await failsWith('REDIS_UNAVAILABLE', client.getLock(fixture.name).lock());
        expect(error.message).to.match(message);
        credentials = () => ({ username, password });
        await fixture.untilReachable(client);
        expect(shown([error, events, client])).to.not.include('hunter2');
      });
    }

    if (topology === 'single') {
      it('name a function that begins to hang in the middle of a call', async () => {
        const { address, proxy } = await fixture.deployment.throughProxy();
        fixture.defer(() => proxy.stop());
        proxy.goDown();
        // Too late for the function's own time to run out before the call's.
        const hangsFrom = Date.now() + 1_300;
        const credentials = () =>
          Date.now() < hangsFrom ? { username, password } : new Promise(() => undefined);
        const client = fixture.client({ credentials, responseTimeout: 6_000 }, address);
        const error = await failsWith('REDIS_UNAVAILABLE', client.getLock(fixture.name).lock());
        expect(error.message).to.include('credentials function gave no answer');
      });
    }

    it('lose no hold while the function fails, and show no password that it throws', async () => {
      let isBroken = false;
      const credentials = () => {
        if (isBroken) throw Object.assign(new Error(`${password} is stale`), { secret: password });
        return { username, password, expiresAt: Date.now() + 300 };
      };
      const client = fixture.client({ credentials, watchdogTimeout: 2_400 });
      const hold = await client.getLock(fixture.name).lock();
      isBroken = true;
      const error = await new Promise((resolve) => client.once('error', resolve));
      expect(shown(error)).to.include('*** is stale').and.not.include('hunter2');
      await survivesRenewal(client, hold, 2_400);
    });

    it('never lock as the default user when the password is wrong', async () => {
      const client = fixture.client({
        credentials: () => ({ username, password: 'hunter2-wrong' }),
      });
      const error = await failsWith('REDIS_REFUSED', client.getLock(fixture.name).tryLock());
      expect(shown(error)).to.include('WRONGPASS').and.not.include('hunter2');
      expect(await fixture.keys()).to.deep.equal([]);
    });
  });
}
