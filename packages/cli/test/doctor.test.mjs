import { RedisServer, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { jsonOf, urlOf, useCli } from './support/cli.mjs';

describe('leasehold doctor', () => {
  const fixture = useCli();

  /** Gives the findings that are not ok, by check. It must leave only the application's key. */
  async function troubles(exitCode, ...flags) {
    await fixture.redis.set('data', 'kept');
    const [{ healthy, findings }] = jsonOf(
      await fixture.cli('doctor', '--json', ...flags),
      exitCode,
    );
    expect(healthy).to.equal(exitCode === 0);
    expect(await fixture.redis.keys('*')).to.deep.equal(['data']);
    // How long a round trip takes is up to the machine.
    const found = findings.filter(({ check, status }) => status !== 'ok' && check !== 'round trip');
    return Object.fromEntries(found.map((each) => [each.check, `${each.status}: ${each.message}`]));
  }

  async function asUser(...rules) {
    const { name, redis, deployment } = fixture;
    await redis.acl('SETUSER', name, 'on', '>secret', '~*', '&*', '+@all', ...rules);
    return ['--redis', urlOf(deployment.address, `${name}:secret`)];
  }

  it('passes a healthy server', async () => {
    const { code, stdout } = await fixture.cli('doctor');
    expect(code, stdout).to.equal(0);
    for (const check of ['eviction', 'replicas', 'pub/sub', 'fair lock', 'latch', 'inspection'])
      expect(stdout).to.match(new RegExp(`^ok +${check} `, 'm'));
    expect(stdout).to.match(/round trip +\d+\.\d+ ms/);
    expect(await fixture.redis.keys('*doctor*')).to.deep.equal([]);
  });

  it('finds an eviction policy, and the primitives that lack a right', async () => {
    const { redis } = fixture;
    await redis.config('SET', 'maxmemory', '1gb');
    await redis.config('SET', 'maxmemory-policy', 'volatile-lru');
    fixture.defer(() => redis.config('SET', 'maxmemory-policy', 'noeviction'));
    const found = await troubles(1, ...(await asUser('-zadd')));
    expect(found).to.have.keys('eviction', 'fair lock', 'read-write lock', 'expirable semaphore');
    expect(found.eviction).to.match(/^fail: volatile-lru/);
    expect(found['fair lock']).to.match(/^fail: .*refused/);
  });

  it('finds that releases wake nobody', async () => {
    const found = await troubles(1, '--timeout', '1500', ...(await asUser('-publish')));
    expect(found).to.have.keys('pub/sub');
    expect(found['pub/sub']).to.match(/^fail: A release did not wake/);
  });

  it('finds missing channels, and says what it could not check', async () => {
    const found = await troubles(1, ...(await asUser('resetchannels', '-info', '-pubsub')));
    expect(found['pub/sub']).to.match(/^fail: .*NOPERM/);
    expect(found.server).to.match(/^warn: .*unchecked/);
    expect(found.inspection).to.match(/^warn: .*PUBSUB/);
  });

  it('says whether grants wait for a replica', async () => {
    const { redis, deployment } = fixture;
    const replica = await RedisServer.start();
    fixture.defer(() => replica.stop());
    await redis.config('SET', 'repl-diskless-sync-delay', 0);
    await replica.call('replicaof', deployment.address.host, deployment.address.port);
    await until(async () => (await redis.wait(1, 200)) === 1, 30_000);
    expect((await fixture.cli('doctor')).stdout).to.match(/^ok +replicas .*A grant counts once/m);

    const withoutWait = await troubles(0, ...(await asUser('-wait')));
    expect(withoutWait).to.have.keys('replicas');
    expect(withoutWait.replicas).to.match(/^warn: 1 connected.*do not wait.*NOPERM/);
    const withoutInfo = await troubles(0, ...(await asUser('-info')));
    expect(withoutInfo.replicas).to.match(/^warn: .*found with WAIT/);
    const withNeither = await troubles(0, ...(await asUser('-info', '-wait')));
    expect(withNeither.replicas).to.match(/^warn: .*do not wait.*NOPERM/);
  });

  it('cleans up when it is interrupted', async () => {
    const leftovers = () => fixture.redis.keys('*doctor*');
    const { child, ended } = fixture.start(['doctor']);
    await until(async () => (await leftovers()).length > 0);
    child.kill('SIGINT');
    expect((await ended).code).to.equal(130);
    expect(await leftovers()).to.deep.equal([]);
  });

  it('writes nothing that it could not remove', async () => {
    const found = await troubles(1, ...(await asUser('-del')));
    expect(found).to.have.keys('writing');
  });
});
