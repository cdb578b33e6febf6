import { randomUUID } from 'node:crypto';
import { startDeployment, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { buildRelease, CURRENT } from './build.mjs';
import { Party } from './party.mjs';
import { PRIMITIVES } from './primitives.mjs';

/** What the holder has, and what the waiter then waits for. */
const CONFLICTS = [
  ...Object.keys(PRIMITIVES)
    .filter((kind) => kind !== 'read lock')
    .map((kind) => [kind, kind]),
  ['read lock', 'write lock'],
  ['write lock', 'read lock'],
];

const HANDED_OFF = CONFLICTS.filter(([held]) => /^(plain|fair|fenced|read|write) lock$/.test(held));

/** The kind and the mode that inspection gives for each. */
const INSPECTED = {
  'plain lock': ['lock', 'exclusive'],
  'fenced lock': ['lock', 'exclusive'],
  'fair lock': ['lock', 'exclusive'],
  election: ['lock', 'exclusive'],
  'read lock': ['read-write', 'read'],
  'write lock': ['read-write', 'write'],
};

/** Tests that the release at `commit` and this one can share every primitive, either way round. */
export function itSharesLocksWith(commit, topology) {
  const parties = {};
  let deployments = [];

  before(async () => {
    const entry = await buildRelease(commit);
    deployments = await Promise.all(
      [topology, 'single', 'single'].map((it) => startDeployment(it)),
    );
    const addresses = deployments.map(({ address }) => address);
    parties.old = new Party(entry, addresses);
    parties.new = new Party(CURRENT, addresses);
  });
  after(() => Promise.all([...Object.values(parties), ...deployments].map((it) => it.stop())));

  async function hasSubscriber(name) {
    const servers = deployments.flatMap((deployment) => deployment.servers);
    const lists = await Promise.all(
      servers.flatMap((server) => [
        server.call('pubsub', 'channels', `*${name}*`),
        // Redis 6.2 has no sharded channels.
        server.call('pubsub', 'shardchannels', `*${name}*`).catch(() => []),
      ]),
    );
    return lists.flat().length > 0;
  }

  /** A cluster needs sharded channels for one. Without it, races decide the shares. */
  async function hasLine() {
    const [spublish] = await deployments[0].servers[0].call('command', 'info', 'spublish');
    return topology !== 'cluster' || spublish !== null;
  }

  for (const kind of ['plain lock', 'fair lock', 'expirable permit']) {
    for (const tasks of [1, 8]) {
      it(`both get a fair share of a ${kind}, with ${tasks} a side, and no update is lost`, async () => {
        const [name, total] = [randomUUID(), 600];
        const compete = (party, lag) => party.ask('compete', kind, name, tasks, total, lag);
        const isPromised = kind === 'fair lock' || (await hasLine());
        // With a lag it loses every race, so that its share is what we leave it and not a matter of luck.
        const shares = await Promise.all([
          compete(parties.old, isPromised ? 2 : 0),
          compete(parties.new, 0),
        ]);
        expect(shares[0] + shares[1]).to.equal(total);
        if (isPromised) expect(Math.min(...shares), shares.join()).to.be.above(total / 5);
      });
    }
  }

  for (const [first, second] of [
    ['old', 'new'],
    ['new', 'old'],
  ]) {
    describe(`when the ${first} release holds`, () => {
      let holder, other, name;
      beforeEach(() => {
        [holder, other, name] = [parties[first], parties[second], randomUUID()];
      });
      afterEach(() => other.ask('setTimersStopped', false));

      /** Resolves once the other party is asleep in its wait, with the promise of its grant. */
      async function startWaiting(kind) {
        const granted = other.ask('take', kind, name);
        // If the test fails first, this is not a second failure.
        granted.catch(() => {});
        if (kind !== 'spin lock') await until(() => hasSubscriber(name));
        expect(await other.ask('isWaiting', name), 'waiting').to.equal(true);
        return { granted };
      }

      for (const [held, wanted] of CONFLICTS) {
        const spins = wanted === 'spin lock';
        const waiter = held === wanted ? 'a waiter' : `a ${wanted}`;
        it(`its ${held} keeps out ${waiter}, and then ${spins ? 'admits' : 'wakes'} it`, async () => {
          await holder.ask('take', held, name);
          expect(await other.ask('canTake', wanted, name), 'while held').to.equal(false);
          const { granted } = await startWaiting(wanted);

          // Then nothing but the release's message can wake it. A spin lock listens for none.
          await other.ask('setTimersStopped', !spins);
          expect(await other.ask('isWaiting', name), 'still waiting').to.equal(true);
          await holder.ask('release', name);
          await until(async () => !(await other.ask('isWaiting', name)));
          await granted;
          await other.ask('setTimersStopped', false);

          expect(await holder.ask('canTake', held, name), 'once passed on').to.equal(false);
          await other.ask('release', name);
          expect(await holder.ask('canTake', held, name), 'once free').to.equal(true);
        });
      }

      for (const [held, wanted] of first === 'new' ? HANDED_OFF : []) {
        it(`its ticket for a ${held} keeps the other out until it is claimed and released, or runs out`, async () => {
          await holder.ask('take', held, name);
          const { granted } = await startWaiting(wanted);
          const ticket = await holder.ask('handOff', name, 600_000);
          expect(await other.ask('inspect', name)).to.include({ isLocked: true });
          expect(await other.ask('isWaiting', name), 'while handed off').to.equal(true);
          await holder.ask('claim', held, name, ticket);
          expect(await other.ask('isWaiting', name), 'once claimed').to.equal(true);
          await holder.ask('handOff', name, 50);
          await granted;
        });
      }

      it('its read lock is shared, and a writer is kept out until both have left', async () => {
        await holder.ask('take', 'read lock', name);
        await other.ask('take', 'read lock', name);
        await holder.ask('release', name);
        expect(await holder.ask('canTake', 'write lock', name)).to.equal(false);
        await other.ask('release', name);
        expect(await holder.ask('canTake', 'write lock', name)).to.equal(true);
      });

      for (const kind of ['fenced lock', 'fenced fair lock', 'fenced election']) {
        it(`the tokens of a ${kind} rise as the two take turns`, async () => {
          let last = 0;
          for (const party of [holder, other, holder, other]) {
            const { token } = await party.ask('take', kind, name);
            expect(token).to.be.above(last);
            last = token;
            await party.ask('release', name);
          }
          expect(await holder.ask('call', 'getFencedLock', name, 'getToken')).to.equal(last);
        });
      }

      for (const [kind, factory, method] of [
        ['token lock', 'getTokenLock', 'unlock'],
        ['expirable permit', 'getPermitExpirableSemaphore', 'tryRelease'],
      ]) {
        it(`the other can give back its ${kind} by the id`, async () => {
          const { owner } = await holder.ask('take', kind, name);
          expect(await other.ask('call', factory, name, method, owner)).to.equal(true);
          expect(await holder.ask('canTake', kind, name)).to.equal(true);
        });
      }

      it('the other names it as the leader', async () => {
        const { owner } = await holder.ask('take', 'election', name);
        expect(await other.ask('call', 'getLeaderElection', name, 'getLeader')).to.equal(owner);
      });

      for (const [held, [kind, mode]] of Object.entries(INSPECTED)) {
        it(`the other's inspect and list show its ${held}`, async () => {
          const { owner, token = null } = await holder.ask('take', held, name);
          const listed = await other.ask('list', `${name}*`);
          expect(listed).to.have.lengthOf(1);
          for (const info of [await other.ask('inspect', name), ...listed]) {
            expect(info).to.include({ name, kind, isLocked: true, fencingToken: token });
            expect(info.ttl).to.be.above(0);
            expect(info.owners).to.have.lengthOf(1);
            expect(info.owners[0]).to.include({ id: owner, mode, holdCount: 1, released: false });
          }
        });
      }

      it("the other's inspect shows its token lock, and the process of a lasting hold", async () => {
        await holder.ask('take', 'token lock', `${name}:token`);
        const info = await other.ask('inspect', `${name}:token`);
        expect(info).to.include({ kind: 'token', isLocked: true });

        await holder.ask('take', 'plain lock', name);
        const where = await until(async () => (await other.ask('inspect', name)).owners[0].process);
        expect(where.pid).to.equal(holder.pid);
      });

      for (const [wanted, kind] of [
        ['fair lock', 'fair'],
        ['write lock', 'read-write'],
      ]) {
        it(`its inspect shows the other in the queue of a ${wanted}`, async () => {
          const { owner } = await holder.ask('take', wanted, name);
          const { granted } = await startWaiting(wanted);
          const info = await holder.ask('inspect', name);
          await holder.ask('release', name);
          const waiter = await granted;

          expect(info).to.include({ kind });
          expect(info.owners.map(({ id }) => id)).to.deep.equal([owner]);
          const queued = info.waiters.queued.map(({ clientId }) => clientId);
          expect(queued).to.deep.equal([waiter.owner.split(':')[0]]);
        });
      }
    });
  }
}
