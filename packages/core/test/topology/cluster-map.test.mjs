import { createClient } from '@leasehold/core';
import { startDeployment, until } from '@leasehold/testkit';
import { expect } from 'chai';

describe("a cluster's changing membership", () => {
  const names = Array.from({ length: 12 }, (_, index) => `name-${index}`);
  const clients = [];
  let cluster;
  const clientOf = (server, options) => {
    clients.push(createClient({ redis: server.url, ...options }));
    return clients.at(-1);
  };

  beforeEach(async () => (cluster = await startDeployment('cluster', { replicas: true })));
  afterEach(async () => {
    await Promise.all(clients.splice(0).map((client) => client.close()));
    await cluster.stop();
  });

  it('lists every lock after a failover that no request of its own has met', async () => {
    const list = async (client) => {
      const found = [];
      for await (const { name } of client.list()) found.push(name);
      return found;
    };
    const seed = await cluster.primaryOf('*');
    const holder = clientOf(seed, { replicas: { count: 1, timeout: 2_000 } });
    await Promise.all(names.map((name) => holder.getLock(name).lock(60_000)));
    await holder.close();
    const client = clientOf(seed);
    expect(await list(client)).to.have.members(names);

    const primaries = await Promise.all(names.map((name) => cluster.primaryOf(name)));
    const elsewhere = names[primaries.findIndex((primary) => primary !== seed)];
    const [old, heir] = [await cluster.primaryOf(elsewhere), await cluster.replicaOf(elsewhere)];
    await old.kill();
    await cluster.promote(heir, elsewhere);
    expect(await list(client)).to.have.members(names);
  });

  it('does not subscribe on a seed that has left', async () => {
    const all = cluster.servers;
    const seed = await cluster.replicaOf('a');
    const rest = all.filter((server) => server !== seed);
    const client = clientOf(seed, { pubsub: 'classic' });
    await client.getLock('a').lock();
    const id = await seed.call('cluster', 'myid');
    for (const server of rest) await server.call('cluster', 'forget', id);
    await seed.call('cluster', 'reset', 'soft');
    await client.list().next();

    void client.thread(() => client.getLock('a').lock()).catch(() => undefined);
    const subscribersOn = async (server) =>
      (await server.call('client', 'list')).match(/^id=\d+(?=.* sub=1 )/gm) ?? [];
    for (let turn = 0; turn <= all.length; turn++) {
      const server = await until(async () => {
        for (const each of all) if ((await subscribersOn(each)).length > 0) return each;
      });
      expect(server.port).not.to.equal(seed.port);
      await server.call('client', 'kill', 'type', 'pubsub');
    }
  });
});
