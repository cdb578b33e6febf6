import net from 'node:net';
import tls from 'node:tls';
import { startWithTls, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { CLIENTS } from '../support/clients.mjs';
import { blockFor, failsWith, useRedis } from '../support/fixture.mjs';

/** Gathers the sockets that `module[name]` opens until the test ends. */
function socketsFrom(fixture, module, name) {
  const [open, sockets] = [module[name], []];
  module[name] = (...args) => sockets[sockets.push(open(...args)) - 1];
  fixture.defer(() => (module[name] = open));
  return sockets;
}

describe('a client that closes in the TLS handshake of a server that it does not trust', () => {
  const fixture = useRedis();

  it("survives the server's alert, which follows the error about the certificate", async () => {
    const { servers, ports, stop } = await startWithTls('IP:127.0.0.1');
    fixture.defer(stop);
    const sockets = socketsFrom(fixture, tls, 'connect');
    // These keep the socket open for the answer, which otherwise takes a busy event loop.
    const patience = { connectTimeout: 20_000, disconnectTimeout: 20_000 };
    const redis = { host: servers[0].host, port: ports[0], tls: {}, ...patience };
    servers[0].signal('SIGSTOP');
    const client = fixture.client({ redis, responseTimeout: 200 });
    await failsWith('REDIS_UNAVAILABLE', client.getLock(fixture.name).isLocked());
    await client.close();
    await until(() => sockets.some((socket) => socket.writableFinished && !socket.destroyed));
    servers[0].signal('SIGCONT');
    // The certificate and the alert are then read together.
    blockFor(200);
    await until(() => sockets.every((socket) => socket.closed));
  });
});

for (const topology of ['single', 'sentinel', 'cluster']) {
  describe(`the sockets that a client opens, on ${topology}`, () => {
    const fixture = useRedis(topology);

    async function expectLateErrorsAbsorbed(redis) {
      await fixture.client().getLock(fixture.name).lock();
      const sockets = socketsFrom(fixture, net, 'createConnection');
      const client = fixture.client({ redis });
      expect(await client.getLock(fixture.name).tryLock(300)).to.equal(false);
      await until(() => sockets.length > 0);
      await client.close();
      for (const socket of sockets) {
        const fail = () => socket.emit('error', new Error('late'));
        expect(() => fail() && fail()).not.to.throw();
      }
    }

    it('take any number of errors, when it is given an address', async () => {
      const { host, port, nodes, name, sentinels } = fixture.deployment.address;
      await expectLateErrorsAbsorbed(nodes?.[0] ?? (name ? { name, sentinels } : { host, port }));
    });

    for (const library of Object.values(CLIENTS)) {
      it(`take any number of errors, when it is given a client of ${library.name}`, async () => {
        const { redis, connected, close } = library.open(fixture.deployment.address);
        fixture.defer(close);
        await connected();
        await expectLateErrorsAbsorbed(redis);
      });
    }
  });
}
