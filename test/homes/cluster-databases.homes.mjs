import { expect } from 'chai';
import { Redis } from 'ioredis';
import { expectFailure, jsonOf, useCli } from '../../packages/cli/test/support/cli.mjs';
import { connected, expectHandOver } from '../../packages/core/test/drivers/support.mjs';
import { CLIENTS } from '../../packages/core/test/support/clients.mjs';
import { blockFor, failsWith, namesOf } from '../../packages/core/test/support/fixture.mjs';
import { PRIMITIVES } from '../../packages/core/test/topology/support.mjs';

describe('a Valkey 9 cluster with databases', () => {
  const fixture = useCli('cluster', {
    replicas: true,
    nodeArguments: ['--cluster-databases', '4'],
  });
  const url = (db) => `${fixture.deployment.servers[0].url}/${db}`;

  /** The dbs in which the primaries have any key of this test's. */
  async function dbsInUse() {
    const found = new Set();
    for (const { host, port } of await fixture.deployment.primaries()) {
      for (const db of [0, 1, 2, 3]) {
        const redis = new Redis({ host, port, db });
        if ((await redis.keys(`*${fixture.name}*`)).length > 0) found.add(db);
        redis.disconnect();
      }
    }
    return [...found];
  }

  const sources = { 'a URL': async () => url(1) };
  for (const library of Object.values(CLIENTS)) {
    sources[library.name] = async () => (await connected(fixture, library, { db: 1 })).redis;
  }

  for (const [how, source] of Object.entries(sources)) {
    it(`has every primitive in db 1, given ${how}`, async () => {
      const redis = await source();
      const client = fixture.client({ redis, watchdogTimeout: 3_000 });
      for (const [kind, use] of Object.entries(PRIMITIVES))
        await use(client, `${fixture.name}${kind}`);
      await expectHandOver(fixture, { redis });

      const names = [...'abcdef'].map((letter) => `${fixture.name}held-${letter}`);
      const holds = await Promise.all(names.map((name) => client.getLock(name).lock()));
      blockFor(4_000);
      expect(holds.map((hold) => hold.isValid)).not.to.include(false);
      expect(await dbsInUse()).to.deep.equal([1]);
      expect(await namesOf(client.list(`${fixture.name}held-*`))).to.deep.equal(names);
      expect(
        await fixture
          .client({ redis: url(1) })
          .getLock(names[0])
          .tryLock(),
      ).to.equal(false);
      expect(
        await fixture
          .client({ redis: url(0) })
          .getLock(names[0])
          .tryLock(),
      ).to.equal(true);
    });
  }

  it('keeps a hold in db 1 through a failover', async () => {
    const hold = await fixture
      .client({ redis: url(1) })
      .getLock(fixture.name)
      .lock();
    await fixture.deployment.failOver(fixture.name);
    await hold.extend(60_000);
    expect(await dbsInUse()).to.deep.equal([1]);
    await hold.release();
  });

  it('refuses a db that it lacks', async () => {
    await failsWith(
      'REDIS_REFUSED',
      fixture
        .client({ redis: url(9) })
        .getLock(fixture.name)
        .tryLock(),
    );
    expectFailure(await fixture.cli('list', '--redis', url(9)), 77, /DB index/);
  });

  it('serves the command line in db 1', async () => {
    const { name } = fixture;
    await fixture
      .client({ redis: url(1) })
      .getLock(name)
      .lock();
    expectFailure(
      await fixture.cli('run', name, '--redis', url(1), '--', 'true'),
      75,
      /taken|held|busy/,
    );
    const [{ healthy }] = jsonOf(await fixture.cli('doctor', '--json', '--redis', url(1)));
    expect(healthy).to.equal(true);
    const [{ unlocked }] = jsonOf(
      await fixture.cli('unlock', name, '--force', '--json', '--redis', url(1)),
    );
    expect(unlocked).to.equal(true);
  });
});
