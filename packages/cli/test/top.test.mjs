import { execFileSync } from 'node:child_process';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, until } from '@leasehold/testkit';
import { expect } from 'chai';
import stringWidth from 'string-width';
import { take } from '../../core/test/long/support.mjs';
import { expectFailure, jsonOf, MAIN, urlOf, useCli } from './support/cli.mjs';
import { CSI, topInTerminal } from './support/terminal.mjs';

const here = { host: hostname(), pid: process.pid };
const NASTY = '\u001b[2J\u001b]0;title\u0007\u009b1m\r\n\u202e';
const JAVA_OWNER = '0b6c2f0e-5d1a-4c57-9d43-7a1e8f0c92b4:1';
const ignore = () => undefined;

/** Holds a name, with this many calls waiting for it. */
async function stuck(client, name, waiters, note) {
  const hold = await take(client, client.getLock(name), { note });
  for (let count = 0; count < waiters; count++) take(client, client.getLock(name)).catch(ignore);
  return hold;
}

function useTop(topology) {
  const fixture = useCli(topology);
  beforeEach(() => fixture.onPrimaries((redis) => redis.flushall()));
  /** The first table whose rows `holds` is true of. */
  fixture.untilTop = (holds, ...flags) =>
    until(async () => {
      const result = await fixture.cli('top', '--json', ...flags);
      const rows = result.stdout === '' && result.code === 0 ? [] : jsonOf(result);
      return holds(rows) && rows;
    });
  return fixture;
}

for (const topology of ['single', 'sentinel', 'cluster', 'twemproxy']) {
  describe(`leasehold top, on ${topology}`, () => {
    const fixture = useTop(topology);

    it('ranks busy and stuck names by waiters or by age, with their holders', async () => {
      const flags = topology === 'sentinel' ? ['--sentinel', fixture.deployment.address.name] : [];
      const [a, b] = [fixture.client(), fixture.client()];
      const hold = await stuck(a, 'stuck', 3, 'request 7');
      await sleep(200);
      const pool = b.getPermitExpirableSemaphore('pool', { permits: 1 });
      await pool.acquire({ note: 'export' });
      pool.acquire().catch(ignore);
      for (let task = 0; task < 20; task++) {
        const lock = [a, b][task % 2].getLock('busy');
        (async () => {
          for (;;) await lock.withLock(() => sleep(2));
        })().catch(ignore);
      }
      const isWhole = (rows) =>
        rows.length === 3 &&
        rows[0].waiters > 10 &&
        rows[0].turnsPerSecond > 0 &&
        rows[2].note &&
        rows[2].waiters;
      const [busy, first, permit] = await fixture.untilTop(isWhole, ...flags);
      expect(busy.name).to.equal('busy');
      expect(busy.waiters).to.be.at.most(20);
      expect(first).to.deep.include({
        name: 'stuck',
        waiters: 3,
        turnsPerSecond: 0,
        holder: hold.owner,
        process: here,
        note: 'request 7',
      });
      expect(Math.min(first.age, first.oldestWait)).to.be.above(900);
      expect(permit).to.deep.include({
        name: 'pool',
        kind: 'semaphore',
        waiters: 1,
        process: here,
        note: 'export',
      });
      const byAge = jsonOf(
        await fixture.cli('top', '--json', '--sort', ' Age', '--limit', '2', ...flags),
      );
      expect(byAge.map(({ name }) => name)).to.eql(['stuck', 'pool']);
    });
  });
}

describe('leasehold top', () => {
  const fixture = useTop();
  const callsOf = async (command) =>
    Number(
      new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(
        await fixture.redis.info('commandstats'),
      )?.[1] ?? 0,
    );

  it('finds the hottest and the oldest of many names without a walk through them', async () => {
    const client = fixture.client();
    await stuck(client, 'oldest', 0);
    await sleep(200);
    await Promise.all(
      Array.from({ length: 20_000 }, (_, index) => client.getLock(`n${index}`).tryLock(0, 600_000)),
    );
    await stuck(client, 'hottest', 19);
    await fixture.untilTop((rows) => rows[0]?.waiters === 19 && rows[1]?.name === 'oldest');
    await fixture.redis.config('RESETSTAT');
    const rows = jsonOf(await fixture.cli('top', '--json'));
    expect(rows).to.have.length(50);
    expect(rows.slice(0, 2).map(({ name }) => name)).to.eql(['hottest', 'oldest']);
    expect([await callsOf('scan'), await callsOf('keys')]).to.eql([0, 0]);
    expect(await callsOf('pttl')).to.be.within(1, 1_000);
  });

  it("fills spare rows with locks that nobody reports, and leaves the application's data out", async () => {
    await fixture.redis.multi().hset('java', JAVA_OWNER, 1).pexpire('java', 60_000).exec();
    await fixture.redis
      .multi()
      .hset('user:1', 'name', 'x')
      .pexpire('user:1', 60_000)
      .set('cache', 'x', 'PX', 60_000)
      .exec();
    const { stdout } = await fixture.cli('top', '--once');
    expect(stdout.split('\n').map((line) => line.split(/ +/))).to.eql([
      ['NAME', 'WAITERS', 'TURNS/S', 'AGE', 'HOST:PID', 'NOTE', 'HOLDER'],
      ['java', '0', '0', '-', 'unknown', '-', JAVA_OWNER],
      [''],
    ]);
    await fixture.redis.del('java');
    expect((await fixture.cli('top', '--once')).stdout).to.equal(
      'Nothing is held or waited for.\n',
    );
  });

  it('shows the waiters of what has no holder, under one prefix only', async () => {
    const [ours, theirs] = ['app:', 'other:'].map((keyPrefix) => fixture.client({ keyPrefix }));
    await stuck(theirs, 'theirs', 5);
    const semaphore = ours.getSemaphore('empty');
    await semaphore.trySetPermits(0);
    for (let count = 0; count < 2; count++) semaphore.acquire().catch(ignore);
    await fixture.untilTop(
      (rows) => rows.map(({ name }) => name).join() === 'other:theirs,app:empty',
    );
    const rows = jsonOf(await fixture.cli('top', '--json', '--prefix', 'app:'));
    expect(rows).to.have.length(1);
    expect(rows[0]).to.include({ name: 'empty', kind: null, waiters: 2, holder: null });
  });

  it('works for a user who may not SCAN, and leaves out what an ACL hides', async () => {
    const rules = ['on', '>secret', '~*mine*', '~leasehold_*', '&*', '+@all', '-scan', '-keys'];
    await fixture.redis.acl('SETUSER', 'viewer', ...rules);
    const client = fixture.client();
    await stuck(client, 'hidden', 2);
    await stuck(client, 'mine', 1);
    await fixture.untilTop((rows) => rows[0]?.waiters === 2 && rows[1]?.waiters === 1);
    const url = urlOf(fixture.deployment.address, 'viewer:secret');
    expect(
      jsonOf(await fixture.cli('top', '--json', '--redis', url)).map(({ name }) => name),
    ).to.eql(['mine']);
  });

  it('finds a holder whose event loop is blocked, and says when it has not seen every key', async () => {
    await fixture.redis.acl('SETUSER', 'no-scan', 'on', '>secret', '~*', '&*', '+@all', '-scan');
    const args = ['top', '--once', '--redis', urlOf(fixture.deployment.address, 'no-scan:secret')];
    expect((await fixture.cli(...args)).stdout).to.match(/^No process reports/);
    const shown = await fixture
      .client()
      .getLock('blocked')
      .withLock(
        () => {
          for (const end = Date.now() + 30_000; Date.now() < end;) {
            const output = String(execFileSync(process.execPath, [MAIN, ...args]));
            if (output.includes('hung')) return output;
          }
        },
        { note: 'hung' },
      );
    expect(shown).to.match(/^blocked .* hung /m);
    await until(async () => (await fixture.redis.exists('leasehold_top')) === 0);
  });

  it('refuses bad flags by name, a wrong password, and with --once an outage', async () => {
    for (const [flag, value] of [
      ['--limit', '0'],
      ['--limit', 'ten'],
      ['--interval', '5x'],
      ['--sort', 'name'],
    ]) {
      expectFailure(await fixture.cli('top', flag, value), 64, new RegExp(flag));
    }
    expectFailure(
      await fixture.cli('top', '--redis', urlOf(fixture.deployment.address, 'nobody:wrong')),
      77,
      /WRONGPASS/,
    );
    const nowhere = urlOf({ host: '127.0.0.1', port: await freePort() });
    expectFailure(await fixture.cli('top', '--once', '--redis', nowhere), 69, /unavailable/);
  });

  it('waits for a Redis that is down, outlasts an outage and says so, and ends with its reader', async () => {
    const { address, proxy } = await fixture.deployment.throughProxy();
    fixture.defer(() => proxy.stop());
    await stuck(fixture.client(), 'held', 0);
    const breakAll = (_, link) => link.cut();
    proxy.onRequest = breakAll;
    const { child, output, ended } = fixture.start([
      'top',
      '--interval',
      '0.1s',
      '--redis',
      urlOf(address),
    ]);
    const times = (text) => output.stderr.split(text).length - 1;
    for (const round of [1, 2]) {
      proxy.onRequest = breakAll;
      await until(() => times('is unavailable') === round);
      output.stdout = '';
      proxy.onRequest = undefined;
      await until(() => times('Redis answers again') === round && output.stdout.includes('held'));
    }
    child.stdout.destroy();
    expect((await ended).code).to.equal(0);
  });

  describe('in a terminal', () => {
    it('fits a narrow and a wide one, and lets no escape sequence through', async () => {
      const client = fixture.client();
      const hold = await stuck(client, `注文${'東京'.repeat(20_000 / 6)}`, 2, NASTY);
      await stuck(client, NASTY, 1);
      for (let index = 0; index < 9; index++) await stuck(client, `n${index}`, 0);
      for (const [columns, titles] of [
        [30, 'NAME WAITERS AGE'],
        [80, 'NAME WAITERS TURNS/S AGE HOST:PID NOTE'],
        [200, 'NAME WAITERS TURNS/S AGE HOST:PID NOTE HOLDER'],
      ]) {
        const terminal = topInTerminal(fixture, columns, 8);
        const lines = await terminal.untilShown(/^注文.*… +2 .*\n"\\u001b.* 1 /m);
        expect(lines).to.have.length(8);
        expect(lines[2].replace(/ +/g, ' ')).to.equal(titles);
        expect(Math.max(...lines.map((line) => stringWidth(line)))).to.be.at.most(columns);
        expect(lines.join('')).not.to.match(/[\p{Cc}\p{Cf}]/u);
        expect(stringWidth(lines[3].split(/ 2 /)[0]) + 2).to.equal(lines[2].indexOf('WAITERS') + 7);
        if (columns === 200) expect(lines[3]).to.include(hold.owner);
        terminal.press('q');
        expect(await terminal.ended).to.equal(0);
        expect(terminal.output().endsWith(`${CSI}?25h${CSI}?1049l`)).to.equal(true);
      }
    });

    it('changes its order at a key, and marks its table during an outage', async () => {
      const client = fixture.client();
      await stuck(client, 'old', 0);
      await sleep(200);
      await stuck(client, 'wanted', 1);
      const terminal = topInTerminal(fixture, 100, 24);
      await terminal.untilShown(/by waiters.*\nwanted +1 .*\nold /s);
      terminal.press('a');
      await terminal.untilShown(/by age.*\nold .*\nwanted /s);
      await client.close();
      const server = await fixture.deployment.primaryOf();
      await server.kill();
      await terminal.untilShown(/^OUT OF DATE.*\nRedis at \S+ is unavailable.*\nold /s);
      await server.revive();
      await terminal.untilShown(/^\d\d:.*Nothing is held/s);
      terminal.press('\u0003');
      expect(await terminal.ended).to.equal(0);
    });
  });
});
