import { RedisServer, freePort, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import { bench, entryOf, MOMENT, peer } from './support/bench.mjs';

const PASSWORD = 'swordfish';

describe('the benchmark suite, with a faulty peer', () => {
  it('fails when mutual exclusion is broken', async () => {
    const scenarios = ['-s', 'contended,handover,waiters', '-d', '30'];
    const run = await bench([
      ...MOMENT,
      ...scenarios,
      '-l',
      'leasehold-withlock',
      ...peer('admits-all'),
    ]);
    expect(run.code).to.equal(1);
    for (const scenario of run.scenarios) {
      expect(entryOf(scenario, 'admits-all').failure.kind, scenario.id).to.equal('broken');
      expect(run.stderr).to.include(`error: admits-all failed in ${scenario.id}`);
    }
    expect(run.stdout).to.match(/admits-all .* BROKEN/);
    expect(run.stderr).not.to.include('leasehold');
  });

  it('shows one that hangs as hung, whether it waits or blocks', async () => {
    const flags = ['-s', 'solo', '-l', 'bare', '--timeout', '500', ...peer('hangs')];
    const run = await bench([...MOMENT, ...flags]);
    expect(run.code).to.equal(0);
    const entries = run.scenarios[0].entries.filter(({ library }) => library === 'hangs');
    expect(entries.map(({ failure }) => failure.kind)).to.deep.equal(['hung', 'hung']);
    expect(run.stdout).to.match(/hangs .* hung/);
    expect(run.svg).to.include('>hung<');
  });
});

describe("the benchmark suite, on the user's Redis", () => {
  let server, redis, url;

  before(async () => {
    server = await RedisServer.start(['--requirepass', PASSWORD]);
    url = `redis://:${PASSWORD}@${server.host}:${server.port}/3`;
    redis = new Redis(url);
    await redis.set('theirs', 'kept');
  });

  after(async () => {
    redis.disconnect();
    await server.stop();
  });

  it('works through a delay, leaves only what was there, and shows no password', async () => {
    const flags = ['-s', 'solo,semaphore-solo', '-l', 'leasehold', '--rtt', '5', `--redis=${url}`];
    // Valkey runs CONFIG GET itself as it starts.
    const administration = async () =>
      (await redis.info('commandstats')).match(/(flush|config).*/g);
    const before = await administration();
    const run = await bench([...MOMENT, ...flags, ...peer('throws')]);
    expect(run.code, run.stderr).to.equal(0);
    expect(run.environment.roundTripMs).to.be.above(3);
    expect(entryOf(run.scenarios[0], 'throws').failure).to.deep.equal({
      kind: 'error',
      message: '[2Jrefused *** with 0 modules of Leasehold',
    });
    expect(run.stdout).to.match(/throws .* error/);
    expect(run.stdout + run.stderr + run.json + run.svg + run.markdown).not.to.include(PASSWORD);
    expect(await redis.keys('*')).to.deep.equal(['theirs']);
    expect(await redis.info('commandstats')).to.match(/evalsha/);
    expect(await administration()).to.deep.equal(before);
  });

  it('starts one process for two scenarios that can share it', async () => {
    const flags = ['-s', 'solo,names', '-l', 'bare', '--redis', url];
    const run = await bench([...MOMENT, ...flags, ...peer('counts-processes')]);
    const opened = await redis.mget('opened:false', 'opened:true');
    await redis.del('opened:false', 'opened:true');
    expect(run.code, run.stderr).to.equal(0);
    expect(opened).to.deep.equal(['1', '1']);
  });

  it('reports a hold that is gone from Redis as lost', async () => {
    const running = bench(['-s', 'holds', '-l', 'leasehold', '--scale', '0.0001', '--redis', url]);
    await until(async () => {
      const [key] = await redis.keys('leasehold-bench:*:0:9');
      return key && (await redis.del(key));
    });
    const [scenario] = (await running).scenarios;
    expect(entryOf(scenario, 'leasehold').samples[0]).to.include({ held: 10, lost: 1 });
    expect(scenario.verdicts.find(({ metric }) => metric === 'lost').holds).to.equal(false);
  });

  it('deletes its keys when it is interrupted', async () => {
    let child;
    const flags = ['-s', 'semaphore-solo', '-l', 'leasehold', '-d', '50000', '--redis', url];
    const running = bench(flags, (started) => (child = started));
    await until(async () => (await redis.dbsize()) > 1);
    child.kill('SIGINT');
    expect((await running).code).to.equal(130);
    expect(await redis.keys('*')).to.deep.equal(['theirs']);
  });

  it('answers bad input with one clear line', async () => {
    const address = `${server.host}:${server.port}`;
    const cases = [
      [['--scenarios', 'solo,sollo'], /--scenarios.*Choose from solo, names/],
      [['--rtt', '-1'], /--rtt.*whole number/],
      [['--scale', 'much'], /--scale.*number above 0/],
      [['-s', 'holds', '-l', 'redlock'], /none of those libraries/],
      [[`--rediss=${url}`], /unknown option/],
      [['--redis', `:${PASSWORD}@${address}`], /--redis must be a URL/],
      [['--redis', `redis://:not-${PASSWORD}@${address}`], /cannot use Redis at .*WRONGPASS/],
      [['--redis', `redis://127.0.0.1:${await freePort()}`], /cannot use Redis at .*ECONNREFUSED/],
    ];
    for (const [flags, message] of cases) {
      const { code, stdout, stderr } = await bench(flags);
      expect({ code, stdout }).to.deep.equal({ code: 1, stdout: '' });
      expect(stderr).to.match(/^error: .*\n$/);
      expect(stderr).to.match(message).and.not.include(PASSWORD);
    }
  });
});
