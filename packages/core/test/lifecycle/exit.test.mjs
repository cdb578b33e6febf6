import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, LOOPBACK } from '@leasehold/testkit';
import { expect } from 'chai';
import { failsWith, useRedis } from '../support/fixture.mjs';

const forgetter = new URL('children/forgetter.mjs', import.meta.url);
const COPIED = ['ioredis5', 'ioredis6', 'iovalkey'].map((library) => ({ library, isCopied: true }));
const BROUGHT = ['ioredis5', 'node-redis5-resp3', 'node-redis6'].map((library) => ({ library }));

let childCount = 0;

/** Starts a child. `exited` resolves once that has played its scene to the end, and exited. */
function play(fixture, scene, input) {
  const name = `${fixture.name}${++childCount}.`;
  const child = fixture.fork(forgetter, { scene, name, ...input });
  const exited = once(child, 'exit').then((ending) =>
    expect(ending, JSON.stringify(input)).to.eql([0, null]),
  );
  return { child, exited, name };
}

const playAll = (fixture, scene, inputs) =>
  Promise.all(inputs.map((input) => play(fixture, scene, input).exited));

for (const topology of ['single', 'sentinel', 'cluster', 'twemproxy']) {
  describe(`a script that forgets close() (${topology})`, () => {
    const fixture = useRedis(topology);
    // twemproxy has no users, which the copies log in as.
    const withOwnConnections = topology === 'twemproxy' ? [{}] : [{}, ...COPIED];

    before(async () => {
      for (const server of fixture.deployment.servers) {
        await server.call('acl', 'setuser', 'locks', 'on', '>secret', '~*', '&*', '+@all');
      }
    });

    it('exits once its work is done, on every driver', () =>
      playAll(fixture, 'works', [...withOwnConnections, ...BROUGHT]));

    if (topology === 'sentinel') {
      it('exits while one of the sentinels is down', async () => {
        const { address } = fixture.deployment;
        const sentinels = [{ host: LOOPBACK, port: await freePort() }, ...address.sentinels];
        await play(fixture, 'works', { address: { ...address, sentinels } }).exited;
      });
    }

    it('exits while Redis is down, whether or not it was ever reached', async () => {
      const inputs = withOwnConnections.map((input) => ({
        ...input,
        options: { responseTimeout: 1_000 },
      }));
      const idlers = inputs.map((input) => play(fixture, 'idlesIntoOutage', input));
      await Promise.all(idlers.map(({ child }) => once(child, 'message')));
      await fixture.deployment.powerOff();
      for (const { child } of idlers) child.send('down');
      await Promise.all([
        ...idlers.map(({ exited }) => exited),
        playAll(fixture, 'givesUp', inputs),
      ]);
    });
  });
}

describe('a script that forgets close(), on a cluster that drops every packet', () => {
  // A frozen server with a full backlog leaves new connections unanswered.
  const fixture = useRedis('cluster', { nodeArguments: ['--tcp-backlog', '1'] });

  it('exits', async () => {
    const options = { responseTimeout: 1_500 };
    const { child, exited } = play(fixture, 'asksInOutage', { options });
    await once(child, 'message');
    for (const server of fixture.deployment.servers) server.signal('SIGSTOP');
    child.send('frozen');
    await exited;
  });
});

describe('idle clients of a server that drops every packet', () => {
  const fixture = useRedis();

  it('let their process exit, and connect again at the next call', async () => {
    const server = await fixture.deployment.primaryOf();
    await server.restart(['--tcp-backlog', '1']);
    server.signal('SIGSTOP');
    fixture.defer(() => server.signal('SIGCONT'));
    const options = { responseTimeout: 1_500 };
    const lock = fixture.client(options).getLock(fixture.name);
    await failsWith('REDIS_UNAVAILABLE', lock.isLocked());
    await play(fixture, 'givesUpInTurn', { options }).exited;
    server.signal('SIGCONT');
    expect(await lock.tryLock(30_000)).to.equal(true);
  });
});

describe('what keeps a process alive', () => {
  const fixture = useRedis();

  it('is every kind of hold', () => play(fixture, 'holdsEachKind').exited);

  it('is no hold on the mock', () => play(fixture, 'leavesHold', { library: 'mock' }).exited);

  it('is a counted permit, or a token', () => play(fixture, 'holdsWithoutWatchdog').exited);

  it('is a fixed lease until it ends', () => play(fixture, 'leavesFixedLeases').exited);

  it('is a wait with no limit', async () => {
    const latch = fixture.client().getCountDownLatch(fixture.name);
    await latch.trySetCount(1);
    const { child, exited } = play(fixture, 'awaitsLatch', { name: fixture.name });
    await fixture.untilSubscribed();
    await sleep(1_200);
    expect(child.exitCode).to.equal(null);
    await latch.countDown();
    await exited;
  });

  it('is a release that nobody awaits, through an outage', async () => {
    const { address, proxy } = await fixture.deployment.throughProxy();
    fixture.defer(() => proxy.stop());
    const options = { responseTimeout: 2_000 };
    const { child, exited, name } = play(fixture, 'dropsItsUnlock', { address, options });
    await once(child, 'message');
    proxy.goDown();
    child.send('down');
    // By then the release has failed, and only its clean-up is left.
    await sleep(2_500);
    expect(await fixture.redis.exists(name)).to.equal(1);
    proxy.restore();
    await exited;
    expect(await fixture.redis.exists(name)).to.equal(0);
  });

  it('is a close() that is awaited', async () => {
    const { exited, name } = play(fixture, 'closes');
    await exited;
    expect(await fixture.redis.exists(name)).to.equal(0);
  });

  it("is the user's own client, as ever", () =>
    play(fixture, 'usesItsOwnClient', { library: 'ioredis5' }).exited);

  it('is not a permit or a token that is known to be gone', () =>
    play(fixture, 'losesWhatItTook').exited);

  it('is not a lock that was handed off', () => play(fixture, 'handsOff').exited);

  it('is not a connection to the second address of a host name', () => {
    const address = { ...fixture.deployment.address, host: 'localhost' };
    return playAll(fixture, 'works', [{ address }, { address, library: 'node-redis6' }]);
  });
});
