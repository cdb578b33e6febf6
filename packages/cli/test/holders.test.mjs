import { hostname } from 'node:os';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { take, untilOnRecord } from '../../core/test/long/support.mjs';
import { expectFailure, jsonOf, useCli } from './support/cli.mjs';

const HERE = `${hostname()} pid ${process.pid}`;
// Clears the screen, sets the title, forges a row, and reverses what follows.
const HOSTILE = '\u001b[2J\u001b]0;owned\u0007\r\nstate  free\u009b31m\u202e\u2028';
const ESCAPED = '"\\u001b[2J\\u001b]0;owned\\u0007\\r\\nstate  free\\u009b31m\\u202e\\u2028"';
const PLAIN_TEXT = /^[ -~\n]+$/;

const rowsOf = ({ stdout }, label) =>
  stdout
    .split('\n')
    .filter((line) => line.startsWith(`${label} `))
    .map((line) => line.slice(label.length).trimStart());

describe('what leasehold says of holders and waiters', () => {
  const fixture = useCli();

  async function holdOnRecord(note) {
    const client = fixture.client();
    await take(client, client.getLock(fixture.name), { note });
    return untilOnRecord(client, fixture.name);
  }

  it('shows since when and why a lock is held, and which processes wait', async () => {
    const { name } = fixture;
    const waiter = fixture.client();
    const { since } = await holdOnRecord('order 7');
    for (let count = 0; count < 2; count++) take(waiter, waiter.getLock(name)).catch(() => {});
    const waiting = await until(async () =>
      (await waiter.inspect(name)).waiters.processes.find(({ count }) => count === 2),
    );

    const [shown, listed, json] = await Promise.all([
      fixture.cli('inspect', name),
      fixture.cli('list', name),
      fixture.cli('list', name, '--json'),
    ]);
    const [, time, age] = /^(\S+) \((\d+\.\d) s\)$/.exec(rowsOf(shown, 'since')[0]);
    expect(Date.parse(time)).to.equal(since);
    expect(Number(age)).to.be.within(1, (Date.now() - since) / 1_000 + 0.1);
    expect(rowsOf(shown, 'note')).to.deep.equal(['"order 7"']);
    expect(rowsOf(shown, 'waiters')).to.deep.equal(['2 waiting, 1 subscribed']);
    expect(rowsOf(shown, 'waiting')).to.have.length(1);
    expect(rowsOf(shown, 'waiting')[0]).to.include(`${HERE}: 2 since 2`);
    expect(rowsOf(listed, name)[0])
      .to.include(`2 waiting, 1 subscribed  ${HERE}, for `)
      .and.match(/for \d+\.\d s, note "order 7"$/);
    const [{ owners, waiters }] = jsonOf(json);
    expect(owners[0]).to.include({ since, note: 'order 7' });
    expect(waiters.processes[0]).to.include({ clientId: waiting.clientId, count: 2 });
  });

  it('leaves out what a holder has not put on record', async () => {
    const { name, redis } = fixture;
    const owner = '0b0e4f2c-6f0e-4c57-9f0b-3d1c5a7e9b11:42';
    await redis.multi().hset(name, owner, 1).pexpire(name, 60_000).exec();
    const shown = await fixture.cli('inspect', name);
    expect(rowsOf(shown, 'owner')).to.deep.equal([`host and pid unknown (${owner}), hold count 1`]);
    expect(shown.stdout).not.to.match(/^(since|note|waiting) /m);
    expect(rowsOf(await fixture.cli('list', name), name)[0]).to.match(/\(host unknown\)$/);
  });

  it('shows a lock that is handed off, with its note', async () => {
    const { name } = fixture;
    const lock = fixture.client().getLock(name);
    await lock.withLock((hold) => hold.handOff(60_000), { note: 'parcel' });
    const shown = await fixture.cli('inspect', name);
    expect(rowsOf(shown, 'owner')[0]).to.match(/handed off, not claimed yet$/);
    expect(rowsOf(shown, 'note')).to.deep.equal(['parcel']);
    expect(rowsOf(await fixture.cli('list', name), name)[0]).to.match(/note parcel, handed off$/);
  });

  it('keeps a note that is full of terminal escapes as text, wherever it is shown', async () => {
    const { name } = fixture;
    await holdOnRecord(HOSTILE);
    const [shown, listed, json, busy] = await Promise.all([
      fixture.cli('inspect', name),
      fixture.cli('list', name),
      fixture.cli('inspect', name, '--json'),
      fixture.cli('run', name, '--', 'true'),
    ]);
    for (const { stdout, stderr } of [shown, listed, json, busy]) {
      expect(stdout + stderr).to.match(PLAIN_TEXT);
    }
    expect(rowsOf(shown, 'note')).to.deep.equal([ESCAPED]);
    expect(rowsOf(shown, 'state')).to.have.length(1);
    expect(rowsOf(listed, name)[0]).to.include(`note ${ESCAPED}`);
    expect(jsonOf(json)[0].owners[0].note).to.equal(HOSTILE);
    expectFailure(busy, 75, /\\u001b\[2J/);
  });

  it('puts the note of a run on record, and names that run to one that finds it busy', async () => {
    const { name } = fixture;
    const first = fixture.start(['run', name, '--note', 'nightly backup', '--', 'cat']);
    expect(await untilOnRecord(fixture.client(), name)).to.include({ note: 'nightly backup' });
    for (const wait of ['0', '200']) {
      const busy = await fixture.cli('run', name, '--wait', wait, '--', 'echo', 'ran');
      expectFailure(
        busy,
        75,
        /is busy, so the command was not run\. It is held by .*nightly backup/,
      );
      expect(busy.stderr).to.include(hostname()).and.include(`pid ${first.child.pid}`);
    }
    first.child.stdin.end();
    expect(await first.ended).to.include({ code: 0 });
  });

  it('refuses a note that is too long, and runs nothing', async () => {
    const args = ['run', fixture.name, '--note', 'x'.repeat(1_025), '--', 'echo', 'ran'];
    expectFailure(await fixture.cli(...args), 64, /note.*1024 bytes/);
    expect(await fixture.keys()).to.deep.equal([]);
  });
});
