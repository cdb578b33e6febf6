import { hostname } from 'node:os';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { expectFailure, jsonOf, urlOf, useCli } from './support/cli.mjs';

// Far longer than a test may take, so that only a message can wake a waiter.
const LEASE = 600_000;

describe('leasehold list, inspect and unlock', () => {
  const fixture = useCli();

  it('says who holds a lock, for how long, and who waits', async () => {
    const { name } = fixture;
    const client = fixture.client();
    const hold = await client.getFairLock(name).lock(LEASE);
    const waiter = fixture.client();
    waiter
      .getFairLock(name)
      .lock()
      .catch(() => undefined);
    // Both are put on record once they have lasted, and until then two looks can differ.
    await until(async () => {
      const { owners, waiters } = await client.inspect(name);
      return owners[0].since !== null && waiters.processes.length > 0;
    });

    const { stdout } = await fixture.cli('inspect', name);
    const here = `${hostname()} pid ${process.pid}`;
    expect(stdout).to.match(/^kind +fair\nstate +held, \d+\.\d s of its lease left$/m);
    expect(stdout).to.include(`${here} (${hold.owner}), hold count 1`);
    expect(stdout).to.include(`${here} (${waiter.id}:`);
    const [printed] = jsonOf(await fixture.cli('inspect', name, '--json'));
    expect(printed).to.deep.equal({ ...(await client.inspect(name)), ttl: printed.ttl });
  });

  it('lists names without the prefix, and with control characters escaped', async () => {
    const client = fixture.client({ keyPrefix: fixture.name });
    const names = ['evil\u001b[2J\n\u009b\u202e', 'plain'];
    for (const name of names) await client.getLock(name).lock(LEASE);

    const table = await fixture.cli('list', '--prefix', fixture.name);
    const firstColumn = table.stdout.split('\n').map((line) => line.split(' ')[0]);
    expect(firstColumn).to.deep.equal(['NAME', '"evil\\u001b[2J\\n\\u009b\\u202e"', 'plain', '']);
    const json = await fixture.cli('--json', '--prefix', fixture.name, 'list', 'e*');
    expect(json.stdout).to.match(/^[ -~]+\n$/);
    expect(jsonOf(json).map(({ name }) => name)).to.deep.equal([names[0]]);
  });

  const KINDS = {
    plain: (client, name) => client.getLock(name),
    fair: (client, name) => client.getFairLock(name),
    read: (client, name) => client.getReadWriteLock(name).readLock(),
    write: (client, name) => client.getReadWriteLock(name).writeLock(),
    token: (client, name) => client.getTokenLock(name),
  };
  for (const [held, wanted] of [
    ['plain'],
    ['fair'],
    ['token'],
    ['write', 'read'],
    ['read', 'write'],
  ]) {
    it(`forces a ${held} lock open, and wakes its waiter`, async () => {
      const { name } = fixture;
      const options = { keyPrefix: 'app:' };
      await KINDS[held](fixture.client(options), name).lock(LEASE);
      const waiting = KINDS[wanted ?? held](fixture.client(options), name).lock(LEASE);
      await fixture.untilSubscribed();
      // Some waiters also try by themselves, so being granted does not prove a message.
      const listener = fixture.connect();
      const heard = [];
      listener.on('message', (channel) => heard.push(channel));
      await listener.subscribe(await fixture.channels());

      const result = await fixture.cli('unlock', name, '--force', '--prefix=app:', '--json');
      expect(jsonOf(result)[0]).to.include({ name, unlocked: true });
      await waiting;
      await until(() => heard.length > 0);
    });
  }

  it('leaves alone what is not a lock, and a lock without --force', async () => {
    const { name, redis } = fixture;
    await redis.multi().hset(name, 'page:1', 4).pexpire(name, LEASE).exec();
    expectFailure(await fixture.cli('unlock', name, '--force'), 65, /not a lock/);
    expect(await redis.hgetall(name)).to.deep.equal({ 'page:1': '4' });

    const lock = fixture.client().getLock(`${name}lock`);
    await lock.lock(LEASE);
    expectFailure(await fixture.cli('unlock', lock.name), 64, /--force/);
    expect(await lock.isLocked()).to.equal(true);
    expect(await fixture.cli('unlock', 'free', '--force')).to.include({
      code: 0,
      stdout: 'free was not held.\n',
    });
  });
});

describe('leasehold with bad input', () => {
  const fixture = useCli();
  const url = (credentials) => urlOf(fixture.deployment.address, credentials);

  async function expectQuietFailure(args, code, pattern) {
    const result = await fixture.cli(...args);
    expectFailure(result, code, pattern);
    expect(result.stderr).not.to.include('hunter2');
  }

  it('refuses bad flags in one line, without repeating a password', async () => {
    const secret = url('ann:hunter2');
    await Promise.all([
      expectQuietFailure(['list', `--rediss=${secret}`], 64, /unknown option '--rediss/),
      expectQuietFailure(['list', '--password=hunter2'], 64, /unknown option '--password/),
      expectQuietFailure([secret], 64, /unknown command/),
      expectQuietFailure(['run', 'a', '--wait', '5x', '--', 'true'], 64, /--wait.*milliseconds/),
      expectQuietFailure(['run', 'a', 'echo', '--json'], 64, /-- COMMAND/),
      expectQuietFailure(['run', '--', 'nice', 'true'], 64, /-- COMMAND/),
      expectQuietFailure(['list', '--redis', `${secret}/x`], 64, /--redis.*db number/),
    ]);
  });

  it('reports a wrong password or db, and runs nothing', async () => {
    await expectQuietFailure(['list', '--redis', url('ann:hunter2')], 77, /WRONGPASS/);
    const args = ['run', 'a', '--redis', `${url()}/99`, '--', 'echo', 'ran'];
    await expectQuietFailure(args, 77, /DB index/);
  });

  it('asks for a missing password', async () => {
    await fixture.redis.config('SET', 'requirepass', 'hunter2');
    fixture.defer(() => fixture.redis.config('SET', 'requirepass', ''));
    await expectQuietFailure(['list'], 77, /needs a password/);
    expect(await fixture.cli('list', '--redis', url(':hunter2'))).to.include({ code: 0 });
  });

  it('names a server that is down or silent', async () => {
    const { address, proxy } = await fixture.deployment.throughProxy();
    fixture.defer(() => proxy.stop());
    const flags = ['--redis', urlOf(address, ':hunter2'), '--timeout', '300'];
    const unavailable = new RegExp(`:${address.port} is unavailable`);
    proxy.silence();
    await expectQuietFailure(['doctor', ...flags], 69, unavailable);
    proxy.goDown();
    await expectQuietFailure(['run', 'a', '--wait=600', ...flags, '--', 'echo'], 69, unavailable);
  });
});
