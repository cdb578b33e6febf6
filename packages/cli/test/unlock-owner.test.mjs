import { expect } from 'chai';
import { KINDS, take } from '../../core/test/long/support.mjs';
import { failsWith } from '../../core/test/support/fixture.mjs';
import { expectFailure, jsonOf, useCli } from './support/cli.mjs';

// Far longer than a test may take, so that only the command can free a lock.
const lease = 600_000;
const STRANGER = '0b0e4f2c-6f0e-4c57-9f0b-3d1c5a7e9b11:42';

describe('leasehold unlock --force --owner', () => {
  const fixture = useCli();
  let client;
  beforeEach(() => (client = fixture.client()));

  const unlock = (owner, ...flags) =>
    fixture.cli('unlock', fixture.name, '--force', '--owner', owner, ...flags);
  const owners = async () => (await client.inspect(fixture.name)).owners.map(({ id }) => id);
  const hold = (kind, more) => take(client, KINDS[kind](client, fixture.name), { lease, ...more });

  const WAYS_TO_HOLD = {
    plain: () => hold('lock'),
    read: () => hold('read'),
    write: () => hold('write'),
    token: () => client.getTokenLock(fixture.name).lock(lease),
    'minHold-kept': async () => (await hold('lock', { minHold: lease })).release(),
    'minHold-kept write': async () => (await hold('write', { minHold: lease })).release(),
    'minHold-kept read': async () => (await hold('read', { minHold: lease })).release(),
    'handed-off': async () => (await hold('lock')).handOff(lease),
    'handed-off write': async () => (await hold('write')).handOff(lease),
    'handed-off read': async () => (await hold('read')).handOff(lease),
  };
  for (const [kind, takeIt] of Object.entries(WAYS_TO_HOLD)) {
    it(`frees a ${kind} lock for its owner, and changes nothing for another`, async () => {
      const { name, redis } = fixture;
      await takeIt();
      const [owner] = await owners();
      const before = await redis.dumpBuffer(name);
      expectFailure(await unlock(STRANGER), 75, /is not held by .*:42, and was left alone/);
      expect(await redis.dumpBuffer(name)).to.deep.equal(before);
      expect(await redis.pttl(name)).to.be.above(lease / 2);

      const stdout = `Unlocked ${name}, held by ${owner}.\n`;
      expect(await unlock(owner)).to.deep.equal({ code: 0, stdout, stderr: '' });
      expect(await redis.exists(name)).to.equal(0);
    });
  }

  it('frees every level of a hold, and wakes its waiter', async () => {
    const lock = client.getLock(fixture.name);
    const outer = await hold('lock');
    await hold('lock', { hold: outer });
    const waiting = fixture.client().getLock(fixture.name).lock(lease);
    await fixture.untilSubscribed();
    expect(await unlock(outer.owner)).to.include({ code: 0 });
    const { owner } = await waiting;
    expectFailure(await unlock(outer.owner), 75, /left alone/);
    expect(await owners()).to.deep.equal([owner]);
    expect(await lock.isLocked()).to.equal(true);
  });

  it('leaves the other readers their holds, and does not call the lock unlocked', async () => {
    const [first, second] = [await hold('read'), await hold('read')];
    expect(await unlock(first.owner)).to.include({
      code: 0,
      stdout: `Freed the hold of ${first.owner} on ${fixture.name}, which others still hold.\n`,
    });
    expect(await owners()).to.deep.equal([second.owner]);
    await second.release();
  });

  it('makes a ticket worthless', async () => {
    const ticket = await WAYS_TO_HOLD['handed-off']();
    await unlock(...(await owners()));
    await failsWith('LOCK_LOST', hold('lock', { ticket }));
  });

  it('succeeds on a free lock, and says so', async () => {
    const { name } = fixture;
    expect(await unlock(STRANGER)).to.include({ code: 0, stdout: `${name} was not held.\n` });
    expect(jsonOf(await unlock(STRANGER, '--json'))).to.deep.equal([
      { name, unlocked: false, owners: [] },
    ]);
  });

  it('refuses a malformed id, and takes one that was pasted with spaces or capitals', async () => {
    const { owner } = await hold('lock');
    for (const id of ['', '*', owner.split(':')[0], `${owner}:write`, `${owner}\u001b[2J`]) {
      const result = await unlock(id);
      expectFailure(result, 64, /--owner.*<client id>:<thread id>/);
      expect(result.stderr).not.to.include('\u001b');
    }
    expect(await owners()).to.deep.equal([owner]);
    expect(await unlock(` ${owner.toUpperCase()}\n`)).to.include({ code: 0 });
    expect(await owners()).to.deep.equal([]);
  });

  it('says in JSON whom it freed, or that it freed nobody', async () => {
    const { name } = fixture;
    const { owner } = await hold('write');
    expect(jsonOf(await unlock(STRANGER, '--json'), 75)).to.deep.equal([
      { name, unlocked: false, owners: [] },
    ]);
    const [result] = jsonOf(await unlock(owner, '--json'));
    expect(result).to.include({ name, unlocked: true });
    expect(result.owners.map(({ id, mode }) => [id, mode])).to.deep.equal([[owner, 'write']]);
  });
});
