// Real runs against a library with one bug each. They need luck or time, so `npm test` leaves them out.
import { HOT_WATCHDOG_TIMEOUT } from '../dist/settings.js';
import { itCatches } from './support/planted-run.mjs';

const core = (path) => `core/dist/${path}.js`;

/** Whether a loop was blocked at one of these steps, for between so many leases. */
const blockedFor =
  (steps, least, most) =>
  ({ blocks }) =>
    blocks.some(({ step, from, until }) => {
      const leases = (until - from) / HOT_WATCHDOG_TIMEOUT;
      return steps.test(step) && leases > least && leases < most;
    });

describe('a bug planted in the library', () => {
  itCatches('a waiter with a fixed lease starts early', {
    file: core('line/waiter'),
    from: 'lease === 0 && leastTtl',
    to: 'leastTtl',
    primitive: 'hot',
    calm: 10_000,
    failing: 'earlyStarts',
  });

  itCatches('a successor starts on an answer of any age', {
    file: core('lease/relay'),
    from: 'FRESH = 50',
    to: 'FRESH = Infinity',
    primitive: 'hot',
    workers: 2,
    calm: 15_000,
    failing: 'earlyStarts',
  });

  itCatches('a direct grant is told but not written', {
    file: core('primitives/mutex/turns.lua'),
    from: 'take(turns.lock, owner, digits(lease))',
    to: '',
    primitive: 'hot-fair',
    calm: 4_000,
    failing: 'exclusion',
  });

  itCatches('any token extends and unlocks', {
    file: core('primitives/token-lock/token.lua'),
    from: 'return holder == token',
    to: 'return holder ~= false',
    primitive: 'token',
    calm: 8_000,
    failing: 'tokenLock',
  });

  itCatches('extend says yes and does nothing', {
    file: core('primitives/token-lock/token.lua'),
    from: 'prolong(keys[1], lease)',
    to: '',
    primitive: 'token',
    calm: 8_000,
    failing: 'tokenLock',
  });

  itCatches('one vote wins a RedLock', {
    file: core('groups/red-lock'),
    from: 'Math.floor(locks.length / 2) + 1',
    to: '1',
    primitive: 'red',
    duration: 8_000,
    failing: 'exclusion',
  });

  itCatches('every caller declares the larger size', {
    file: core('primitives/permits/permits.lua'),
    from: 'function actions.acquire(keys, channel, ids, lease, turn, size)',
    to: "function actions.acquire(keys, channel, ids, lease, turn, size) size = size and '2'",
    primitive: 'sized',
    calm: 4_000,
    failing: 'sizes',
  });

  itCatches('a request for two permits takes one', {
    file: core('primitives/semaphore/semaphore.lua'),
    from: 'addFree(keys[1], -permits)',
    to: 'addFree(keys[1], -1)',
    primitive: 'semaphore',
    failing: 'semaphore',
  });

  itCatches('a release of two permits gives back one', {
    file: core('primitives/semaphore/semaphore.lua'),
    from: 'function actions.add(keys, change, channel)',
    to: "function actions.add(keys, change, channel) change = '1'",
    primitive: 'semaphore',
    calm: 7_000,
    failing: 'semaphore',
  });

  itCatches('a latch opens at one', {
    file: core('primitives/latch/latch.lua'),
    from: 'count > 1',
    to: 'count > 2',
    primitive: 'latch',
    calm: 4_000,
    failing: 'latch',
  });

  itCatches('a latch opens without a word', {
    file: core('primitives/latch/latch.lua'),
    from: 'publish(channel, OPENED)',
    to: '',
    primitive: 'latch',
    calm: 5_000,
    failing: 'latch',
  });

  itCatches('a leader that lost its lead does not stand again', {
    file: core('groups/leader-election'),
    from: 'if (!wasLost)',
    to: 'if (true)',
    primitive: 'election',
    duration: 12_000,
    calm: 0,
    failing: 'elections',
  });

  itCatches("a flight's result is anyone's for as long as it is there", {
    file: core('primitives/single-flight/flight.lua'),
    from: '(isKept or isNews)',
    to: "runner ~= ''",
    primitive: 'flight',
    failing: 'flights',
  });

  itCatches("a flight's result is never stored", {
    file: core('primitives/single-flight/flight.lua'),
    from: 'if life > 0 then',
    to: 'if false then',
    primitive: 'flight',
    failing: 'flights',
  });

  itCatches("a token is Redis's time alone, and that steps back", {
    file: core('primitives/mutex/mutex.lua'),
    from: 'math.max(last + 1,',
    to: 'math.max(0,',
    primitive: 'fenced',
    clockSteps: true,
    faults: ['clock-step'],
    duration: 24_000,
    calm: 0,
    failing: 'tokens',
  });

  itCatches("'auto' never sees a replica, and one that lags is promoted", {
    file: core('redis/transport/replica-watch'),
    from: 'state=online/m',
    to: 'state=never/m',
    primitive: 'all',
    topology: 'cluster',
    faults: ['lagging-failover'],
    duration: 24_000,
    calm: 0,
    failing: 'replicas',
  });

  itCatches('a primary that has just lost its replica grants at once', {
    file: core('redis/transport/replica-watch'),
    from: 'PAUSE_AFTER_LOSS = 2_000',
    to: 'PAUSE_AFTER_LOSS = 0',
    primitive: 'all',
    topology: 'sentinel',
    faults: ['split-brain'],
    duration: 16_000,
    calm: 0,
    failing: 'exclusion',
  });

  itCatches('a direct grant starts though no replica has it', {
    file: core('line/waiter'),
    from: 'this.transport.connection.awaitsReplicas(key)',
    to: 'false',
    primitive: 'hot',
    topology: 'sentinel',
    calm: 4_000,
    failing: 'earlyStarts',
  });

  itCatches('no hold is checked after a reconnect', {
    file: core('lease/reconnect-check'),
    from: 'this.checkHoldsOn(node)',
    to: 'undefined',
    primitive: 'all',
    faults: ['restart'],
    duration: 24_000,
    calm: 0,
    failing: 'notice',
  });

  itCatches("another caller's job re-enters the hold that it was started under", {
    file: core('lock/inherited-holds'),
    from: 'chain.has(',
    to: 'Boolean(',
    primitive: 'queued',
    calm: 5_000,
    failing: 'exclusion',
  });

  itCatches('no call re-enters, though its holder awaits it', {
    file: core('lock/inherited-holds'),
    from: 'chain.has(',
    to: 'false && (',
    primitive: 'queued',
    failing: 'reentry',
  });

  itCatches('the worker thread covers only the holds that have a maxStall', {
    file: core('lease/hold-entry'),
    from: 'maxStall > 0',
    to: 'asked > 0',
    primitive: 'flight',
    faults: ['block'],
    duration: 15_000,
    calm: 0,
    failing: 'watchdog',
  });

  itCatches('the worker thread renews a relayed hold only in the name that its swap will write', {
    file: core('lease/worker/thread-guard'),
    from: 'lease.relay?.holders ?? lease.owner',
    to: 'lease.owner',
    primitive: 'hand-over',
    isEnough: blockedFor(/^relayed: unsent/, 1, Infinity),
    failing: 'watchdog',
  });

  itCatches('code starts on the provisional lease of a direct grant', {
    file: core('line/waiter'),
    from: '!place?.startsEarly || term !== this.ttl',
    to: '!place || !this.mayStartEarly',
    primitive: 'hot',
    calm: 4_000,
    failing: 'wholeLease',
  });

  itCatches('code starts on an answer that was read after a block', {
    file: core('line/waiter'),
    from: 'if (this.target.isAnswer?.(result))',
    to: 'if (true)',
    primitive: 'hand-over',
    // After a whole lease, the hold would be lost before its code began.
    isEnough: blockedFor(/^(handed|claimed): heard/, 0.6, 0.9),
    failing: 'wholeLease',
  });

  itCatches('nothing waits for a replica that is required', {
    file: core('redis/protocol/operation'),
    from: 'this.needsReplicas = true;',
    to: '',
    primitive: 'all',
    topology: 'sentinel',
    replicas: 'one',
    faults: ['split-brain'],
    duration: 16_000,
    calm: 0,
    seed: 2,
    failing: 'exclusion',
  });

  itCatches('a lease is trusted for twice its length, under node-redis', {
    file: 'watchdog/dist/lease.js',
    from: 'sentAt + duration -',
    to: 'sentAt + 2 * duration -',
    primitive: 'stall',
    driver: 'node-redis',
    topology: 'sharded',
    calm: 10_000,
    failing: 'notice',
  });
});
