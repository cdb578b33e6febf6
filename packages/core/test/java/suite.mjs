import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { useRedis } from '../support/fixture.mjs';
import { holdApart } from '../support/holds.mjs';
import { KINDS } from './kinds.mjs';
import { startParty } from './party.mjs';
import { contend } from './section.mjs';

// Far below what a missed message costs: a tick of the fair lock, or a lease.
const PROMPT = 250;
const QUIET = 30;
const LEAST_SHARE = 0.3;
const HOLD = 5;
// A waiter that has died is given up within 2 s. A lease, which it must not cost, is 30 s.
const DEAD_WAITER_DELAY = 5_000;
const EVEN = [
  'plain lock',
  'fenced lock',
  'fair lock',
  'write lock',
  'semaphore',
  'expirable semaphore',
];

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const sum = (values) => values.reduce((total, value) => total + value, 0);

/**
 * What docs/redisson.md says is shared, with the process that `command()` starts as the other party.
 * It is, or plays, that `version` of Redisson, and `winsRaces` if it asks again sooner than we can hear.
 * A contest has `turns` turns, a wake-up is timed `rounds` times, and `report` is given the figures.
 */
export function describeSharing(command, { version, winsRaces, turns, rounds, report = () => {} }) {
  const isBefore = (other) => version.localeCompare(other, 'en', { numeric: true }) < 0;
  const fixture = useRedis();
  let java;
  let client;

  before(async () => {
    java = startParty(command(), fixture.deployment.address);
    // Until it has started and connected.
    await java.call('first', 'contend', 'lock', 'warm-up', 0, turns);
  });
  after(() => java?.stop());
  beforeEach(() => void (client = fixture.client()));

  // A failed test can leave a thread blocked, so the next has others.
  const onThread = (thread, ...words) => java.call(fixture.name + thread, ...words);

  async function open(kind, size = 1) {
    const name = kind.nameFor?.(fixture.name) ?? fixture.name;
    await kind.resize?.(client, name, size);
    const call = (verb, ...args) => onThread('main', verb, kind.theirs, name, ...args);
    const theirs = {
      take: () => call('take').then((value) => () => call('give', value)),
      try: async () => (await call('try')) === 'true',
    };
    return { name, call, theirs, ours: kind.open(client, name) };
  }

  async function scriptsSoFar() {
    const stats = await fixture.redis.info('commandstats');
    return sum([...stats.matchAll(/eval\w*:calls=(\d+)/g)].map(([, calls]) => Number(calls)));
  }

  /** A waiter that is still attempting would get in with no message. */
  async function untilAsleep() {
    await fixture.untilSubscribed();
    let [seen, since] = [];
    await until(async () => {
      const calls = await scriptsSoFar();
      if (calls !== seen) [seen, since] = [calls, performance.now()];
      return performance.now() - since > QUIET;
    });
  }

  /** The milliseconds from the start of `wake` until `waiting` ends, which must not be earlier. */
  async function timeWakeUp(waiting, wake, polls = false) {
    let endedAt;
    const ended = waiting.then(() => (endedAt = performance.now()));
    if (!polls) await untilAsleep();
    expect(endedAt, 'it did not wait').to.equal(undefined);
    const startedAt = performance.now();
    await wake();
    await Promise.race([ended, until(() => endedAt, 5_000)]);
    return endedAt - startedAt;
  }

  async function expectPrompt(label, timeOnce) {
    const times = [];
    while (times.length < rounds) times.push(await timeOnce());
    report(`${label}: median ${median(times).toFixed(1)} ms of ${rounds}`);
    expect(median(times)).to.be.below(PROMPT);
  }

  /** Gives Java's share of the turns. */
  async function contest(kind, tasks, size, total) {
    const { name, ours } = await open(kind, size);
    const each = (start) => Promise.all(Array.from({ length: tasks }, (_, task) => start(task)));
    // A third client keeps both sides out until both have asked, so that neither has a head start.
    const gatekeeper = kind.open(fixture.client(), name);
    const gates = await Promise.all(Array.from({ length: size }, gatekeeper.take));
    const theirPart = each((task) => onThread(task, 'contend', kind.theirs, name, HOLD, total));
    if (!kind.polls) await fixture.untilSubscribed();
    const ourPart = each(() => contend(fixture.redis, ours.take, name, HOLD, total));
    await Promise.all(gates.map((giveBack) => giveBack()));
    const parts = await Promise.all([theirPart, ourPart]);
    const column = (results, at) => results.map((result) => Number(result.split(' ')[at]));
    const [javas, nodes] = parts.map((results) => sum(column(results, 0)));
    expect(Math.max(...column(parts.flat(), 1)), 'holders at once').to.be.at.most(size);
    if (size === 1) expect(Number(await fixture.redis.get(`value:${name}`))).to.eql(javas + nodes);
    return javas / (javas + nodes);
  }

  for (const [label, shared] of Object.entries(KINDS)) {
    const isMissing = shared.since !== undefined && isBefore(shared.since);
    const kind = isMissing ? { ...shared, theirs: 'lock' } : shared;
    const remark = isMissing ? `, beside a plain lock: Redisson has none before ${kind.since}` : '';
    describe(label + remark, () => {
      for (const [holder, waiter, direction] of [
        ['ours', 'theirs', 'Node to Java'],
        ['theirs', 'ours', 'Java to Node'],
      ]) {
        it(`excludes, and passes promptly from ${direction}`, async () => {
          const sides = await open(kind);
          await expectPrompt(`${label}, ${direction}`, async () => {
            const giveBack = await sides[holder].take();
            expect(await sides[waiter].try()).to.equal(false);
            const taking = sides[waiter].take();
            const time = await timeWakeUp(taking, giveBack, kind.polls);
            await taking.then((giveBackToo) => giveBackToo());
            return time;
          });
        });
      }

      const isEven = EVEN.includes(label);
      const contests = isEven || kind.nameFor ? [[1], [4]] : [[1]];
      if (kind.resize) contests.push([8, 3]);
      for (const [tasks, size = 1] of contests) {
        const among = `${tasks} a side${size > 1 ? ` for ${size} permits` : ''}`;
        it(`loses no update${isEven ? ' and gives Java its share' : ''}, with ${among}`, async () => {
          const share = await contest(kind, tasks, size, (isEven ? turns : turns / 4) * size);
          report(`${label}, ${among}: Java has ${Math.round(100 * share)}%`);
          // Only a fair lock can hold back a party that wins the race after each of its own releases.
          // And a counted permit is only kept for our waiter, so one that another release woke can take it.
          const canBeHeldBack =
            label === 'fair lock' || !(winsRaces || (label === 'semaphore' && size > 1));
          if (isEven) expect(share).to.be.within(LEAST_SHARE, canBeHeldBack ? 1 - LEAST_SHARE : 1);
        });
      }
    });
  }

  it('does not stall multi-locks that each hold what the other wants next', async () => {
    const [a, between, b] = ['a', 'ab', 'b'].map((end) => fixture.name + end);
    const ours = KINDS['multi-lock'].open(client, `${a},${between},${b}`);
    const call = (verb) => onThread('main', verb, 'multi', `${b},${a}`);
    await expectPrompt('multi-locks that have crossed, until both are served', async () => {
      const gate = await holdApart(client, client.getLock(between));
      const ourTurn = ours.take().then((giveBack) => giveBack());
      await until(() => fixture.redis.exists(a));
      const theirTurn = call('take').then(() => call('give'));
      await until(() => fixture.redis.exists(b));
      return timeWakeUp(Promise.all([ourTurn, theirTurn]), () => gate.release());
    });
  });

  it('lets Java in beside a lone task that has never had to wait', async () => {
    const { theirs, ours } = await open(KINDS['plain lock']);
    let giveBack = await ours.take();
    let isServed = false;
    const theirTurn = theirs.take().then((giveBackToo) => ((isServed = true), giveBackToo()));
    await untilAsleep();
    for (let turn = 0; !isServed; turn++) {
      expect(turn, 'turns before Java had one').to.be.below(15);
      await giveBack();
      giveBack = await ours.take();
      await sleep(10 * HOLD);
    }
    await theirTurn;
  });

  it("serves Java's short waits for a fair lock that four tasks of ours keep busy", async () => {
    const [tasks, attempts] = [4, turns / 2];
    const { name, call, theirs, ours } = await open(KINDS['fair lock']);
    const giveBackFirst = await theirs.take();
    const [javaOwner] = await fixture.redis.hkeys(name);
    await giveBackFirst();
    // A JVM's first wait loads classes and connects, and would spend all of its time on that.
    const giveBackOurs = await ours.take();
    await call('tryFor', 500);
    await giveBackOurs();

    let [isOver, ourTurns, turnsAheadOfJava] = [false, 0, 0];
    const ourPart = Array.from({ length: tasks }, async () => {
      while (!isOver) {
        const giveBack = await ours.take();
        const looking = fixture.redis.lrange(`redisson_lock_queue:{${name}}`, 0, -1);
        const [queued] = await Promise.all([looking, sleep(1)]);
        if (queued.includes(javaOwner)) turnsAheadOfJava++;
        ourTurns++;
        await giveBack();
      }
    });
    const refusals = [];
    try {
      for (let attempt = 0; attempt < attempts; attempt++) {
        await sleep(20);
        turnsAheadOfJava = 0;
        if ((await call('tryFor', 100)) === 'true') await call('give');
        else refusals.push(turnsAheadOfJava);
      }
    } finally {
      isOver = true;
      await Promise.all(ourPart);
    }

    report(`fair lock, tryLock(100 ms): ${refusals.length} of ${attempts} refused`);
    // A busy machine can use up 100 ms by itself, so a refusal is our fault if we kept taking turns.
    const passedOver = refusals.filter((ahead) => ahead > 2 * tasks);
    expect(passedOver, 'our turns during each wait that Java lost').to.eql([]);
    expect(refusals.length, 'refusals').to.be.below(attempts / 2);
    expect(ourTurns, 'our turns').to.be.above(attempts / 2);
  });

  describe('a fair waiter of ours that is killed while Java holds', () => {
    for (const [isAsleep, whom] of [
      [true, 'that already waits'],
      [false, 'that asks after the release'],
    ]) {
      it(`costs a Java thread ${whom} a few seconds at most`, async () => {
        const { name, theirs } = await open(KINDS['fair lock']);
        const next = (verb) => onThread('next', verb, 'fair', name);
        const giveBack = await theirs.take();
        const script = new URL('../support/waiting-tasks.mjs', import.meta.url);
        const child = fixture.fork(script, { kind: 'fair', count: 1 });
        await untilAsleep();
        let waiting;
        if (isAsleep) {
          const queued = () => fixture.redis.llen(`redisson_lock_queue:{${name}}`);
          const before = await queued();
          waiting = next('take');
          await until(async () => (await queued()) > before);
          await untilAsleep();
        }
        child.kill('SIGKILL');
        await once(child, 'exit');

        const [scriptsBefore, killedAt] = [await scriptsSoFar(), performance.now()];
        // A release wakes only the head of Java's queue, so until our entry lapses it wakes no Java thread.
        const lapse = () => fixture.redis.zscore(`redisson_lock_timeout:{${name}}`, 'leasehold');
        if (isAsleep) await until(async () => (await lapse()) < Date.now(), DEAD_WAITER_DELAY);
        await giveBack();
        await (waiting ?? next('take'));
        const delay = Math.round(performance.now() - killedAt);
        const scripts = (await scriptsSoFar()) - scriptsBefore;
        await next('give');
        const cost = `${delay} ms and ${scripts} scripts`;
        report(`dead fair waiter, a Java thread ${whom}: ${cost}`);
        expect(delay, cost).to.be.below(DEAD_WAITER_DELAY);
      });
    }
  });

  for (const [count, where] of [
    [1, 'in one client'],
    [2, 'in two clients'],
  ]) {
    it(`lets Java's writer in between readers of ours that overlap, ${where}`, async () => {
      const kind = KINDS['our reader, their writer'];
      const { name, theirs, ours } = await open(kind);
      const readers = count === 1 ? [ours] : [ours, kind.open(fixture.client(), name)];
      let giveBack = await ours.take();
      let isServed = false;
      const theirTurn = theirs.take().then((giveBackToo) => ((isServed = true), giveBackToo()));
      await untilAsleep();

      let reads = 0;
      while (!isServed && reads < 100) {
        // A reader leaves only once the next is in or is being kept out, so no gap comes by luck.
        const entering = readers[++reads % count].take();
        await Promise.race([entering, sleep(2 * PROMPT)]);
        await giveBack();
        giveBack = await entering;
        await sleep(4 * HOLD);
      }
      const wasServed = isServed;
      await giveBack();
      await theirTurn;
      report(`overlapping readers ${where}: Java's writer waited for ${reads} reads`);
      expect(wasServed, `served within ${reads} reads`).to.equal(true);
    });
  }

  it('lets either side force a lock open, which wakes the other', async () => {
    const { call, theirs, ours } = await open(KINDS['plain lock']);
    const force = () => client.getLock(fixture.name).forceUnlock();
    await onThread('holder', 'take', 'lock', fixture.name);
    expect(await timeWakeUp(theirs.take(), force)).to.be.below(4 * PROMPT);
    expect(await timeWakeUp(ours.take(), () => call('force'))).to.be.below(4 * PROMPT);
  });

  if (isBefore(KINDS['fenced lock'].since)) {
    it('shares no tokens, since this version has no fenced lock', async () => {
      const { call } = await open(KINDS['fenced lock']);
      expect(await call('token').catch(String)).to.match(/NoSuchMethod.*getFencedLock/);
    });
  } else {
    it('draws rising tokens from one counter', async () => {
      const { call } = await open(KINDS['fenced lock']);
      const draw = () => client.getFencedLock(fixture.name).withLock(({ token }) => token);
      const first = await draw();
      await call('take');
      const theirs = Number(await call('token'));
      await call('give');
      expect(theirs).to.be.above(first);
      expect(await draw()).to.be.above(theirs);
    });
  }

  if (isBefore('3.17')) {
    it('shares the count of permits but not their ids, which have another form before 3.17', async () => {
      const { call } = await open(KINDS['expirable semaphore'], 2);
      const semaphore = client.getPermitExpirableSemaphore(fixture.name);
      const [theirs, ours] = [await call('take'), await semaphore.acquire(60_000)];
      expect(await semaphore.tryRelease(theirs)).to.equal(false);
      expect(await call('give', ours).catch(String)).to.include('RedisException');
      expect(await semaphore.availablePermits()).to.equal(0);
      await Promise.all([call('give', theirs), semaphore.release(ours)]);
      expect(await semaphore.availablePermits()).to.equal(2);
    });
  } else {
    it("releases a permit by the other side's id", async () => {
      const { call } = await open(KINDS['expirable semaphore']);
      const semaphore = client.getPermitExpirableSemaphore(fixture.name);
      await semaphore.release(await call('take'));
      await call('give', await semaphore.acquire(60_000));
      expect(await semaphore.availablePermits()).to.equal(1);
    });
  }

  describe('a downgrade', () => {
    const call = (verb, side) => onThread('main', verb, side, fixture.name);

    it("of ours wakes Java's reader", async () => {
      const pair = client.getReadWriteLock(fixture.name);
      await expectPrompt('downgrade, Node to Java', async () => {
        const writing = await pair.writeLock().lock();
        const reading = await pair.readLock().lock();
        const time = await timeWakeUp(call('take', 'read'), () => writing.release());
        await Promise.all([reading.release(), call('give', 'read')]);
        return time;
      });
    });

    it("of Java's admits a new reader, and one that is asleep once Java has left", async () => {
      const readLock = (of) => of.getReadWriteLock(fixture.name).readLock();
      await call('take', 'write');
      await call('take', 'read');
      const time = await timeWakeUp(holdApart(client, readLock(client)), async () => {
        await call('give', 'write');
        await readLock(fixture.client()).withLock(() => {}, { wait: 0 });
        await call('give', 'read');
      });
      expect(time).to.be.below(4 * PROMPT);
    });
  });

  describe('the latch', () => {
    const call = (verb) => onThread('main', verb, 'latch', fixture.name);

    for (const verb of ['countDown', 'delete']) {
      for (const direction of ['Node to Java', 'Java to Node']) {
        it(`opens on ${verb}, from ${direction}`, async () => {
          const latch = client.getCountDownLatch(fixture.name);
          await expectPrompt(`latch ${verb}, ${direction}`, async () => {
            await latch.trySetCount(1);
            return direction === 'Node to Java'
              ? timeWakeUp(call('await'), () => latch[verb]())
              : timeWakeUp(latch.await(), () => call(verb));
          });
        });
      }
    }
  });
}
