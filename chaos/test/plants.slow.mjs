// Real runs against a library with one bug each. They need luck or time, so `npm test` leaves them out.
import { itCatches } from './support/planted-run.mjs';

const core = (path) => `core/dist/${path}.js`;

describe('a bug planted in the library', () => {
  itCatches('a waiter with a fixed lease starts early', {
    file: core('engine/wait/waiter'),
    from: 'lease === 0 && leastTtl',
    to: 'leastTtl',
    primitive: 'hot',
    calm: 10_000,
    failing: 'earlyStarts',
  });

  itCatches('a successor starts on an answer of any age', {
    file: core('engine/hold/relay'),
    from: 'FRESH = 50',
    to: 'FRESH = Infinity',
    primitive: 'hot',
    workers: 2,
    calm: 15_000,
    failing: 'earlyStarts',
  });

  itCatches('a direct grant is told but not written', {
    file: core('primitives/mutex/turns.lua'),
    from: 'take(turns.lock, owner, lease)',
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
    file: core('composites/red-lock'),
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
    from: 'addFree(keys[1], tonumber(change), channel)',
    to: 'addFree(keys[1], 1, channel)',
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
    file: core('composites/leader-election'),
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
    duration: 24_000,
    failing: 'tokens',
  });

  itCatches('nothing waits for replicas, through failovers and splits', {
    file: core('protocol/operation'),
    from: 'this.needsReplicas = true;',
    to: '',
    primitive: 'all',
    topology: 'sentinel',
    acknowledged: true,
    duration: 30_000,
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
