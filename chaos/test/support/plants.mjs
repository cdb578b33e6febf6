import { PLANTS as SIMULATED } from '../../../simulation/dist/plants/catalogue.js';
import { HOT_WATCHDOG_TIMEOUT } from '../../dist/settings.js';

/** Whether a loop was blocked at one of these steps, for between so many leases. */
const blockedFor =
  (steps, least, most) =>
  ({ blocks }) =>
    blocks.some(({ step, from, until }) => {
      const leases = (until - from) / HOT_WATCHDOG_TIMEOUT;
      return steps.test(step) && leases > least && leases < most;
    });

/**
 * Bugs to plant in real runs. Each has an `edit` of the product, the check that must be `failing`,
 * and the settings of the run. One that `isQuick` shows at once in every run.
 */
export const PLANTS = {
  'getLeader knows of nobody': {
    edit: {
      language: 'lua',
      find: "if string.sub(field, -9) ~= ':released' then «return { field }»",
      by: 'return {}',
    },
    isQuick: true,
    primitive: 'election',
    workers: 2,
    calm: 0,
    failing: 'elections',
  },
  'a waiter with a fixed lease starts early': {
    edit: SIMULATED['fixed-lease-starts-early'],
    primitive: 'hot',
    calm: 10_000,
    failing: 'earlyStarts',
  },
  'a successor starts on an answer of any age': {
    edit: SIMULATED['stale-word-relayed'],
    primitive: 'hand-over',
    workers: 2,
    calm: 15_000,
    failing: 'earlyStarts',
  },
  'a direct grant is told but not written': {
    edit: {
      language: 'lua',
      find: '«line.resource.take(place.owner, digits(lease), place.size)»',
      by: '',
    },
    primitive: 'hot-fair',
    calm: 4_000,
    failing: 'exclusion',
  },
  'any token extends and unlocks': {
    edit: {
      language: 'lua',
      find: '== -1 then conflict() end return «holder == token»',
      by: 'holder ~= false',
    },
    primitive: 'token',
    calm: 8_000,
    failing: 'tokenLock',
  },
  'extend says yes and does nothing': {
    edit: {
      language: 'lua',
      find: 'prolong(keys[2], lease) «prolong(keys[1], lease)»',
      by: '',
    },
    primitive: 'token',
    calm: 8_000,
    failing: 'tokenLock',
  },
  'one vote wins a RedLock': {
    edit: {
      find: '«Math.floor(locks.length / 2) + 1»',
      by: '1',
    },
    primitive: 'red',
    duration: 8_000,
    failing: 'exclusion',
  },
  'every caller declares the larger size': {
    edit: {
      language: 'lua',
      find: "local declared = size and «size» - call('zcard', keys[2])",
      by: '2',
    },
    primitive: 'sized',
    calm: 4_000,
    failing: 'sizes',
  },
  'a request for two permits takes one': {
    edit: {
      language: 'lua',
      find: 'return «addFree(keys[1], -permits)»',
      by: 'addFree(keys[1], -1)',
    },
    primitive: 'semaphore',
    failing: 'semaphore',
  },
  'a release of two permits gives back one': {
    edit: {
      language: 'lua',
      find: "local free = redis.pcall('incrby', keys[1], «change»)",
      by: "'1'",
    },
    primitive: 'semaphore',
    calm: 7_000,
    failing: 'semaphore',
  },
  'a latch opens at one': {
    edit: {
      language: 'lua',
      find: "if count and «count > 1» then call('decr', keys[1])",
      by: 'count > 2',
    },
    primitive: 'latch',
    calm: 4_000,
    failing: 'latch',
  },
  'a latch opens without a word': {
    edit: {
      language: 'lua',
      find: "call('del', keys[1], keys[2]) «publish(channel, OPENED)»",
      by: '',
    },
    primitive: 'latch',
    calm: 5_000,
    failing: 'latch',
  },
  'a leader that lost its lead does not stand again': {
    edit: {
      find: '«if (!wasLost)» throw isStop ? signal.reason : error;',
      by: 'if (true)',
    },
    primitive: 'election',
    duration: 12_000,
    calm: 0,
    failing: 'elections',
  },
  "a flight's result is anyone's for as long as it is there": {
    edit: {
      language: 'lua',
      find: 'local shared = not isRunner and «(isKept or isNews)» and share(keys, runner, sharedAs)',
      by: "runner ~= ''",
    },
    primitive: 'flight',
    failing: 'flights',
  },
  "a flight's result is never stored": {
    edit: {
      language: 'lua',
      find: "«if life > 0 then» life = math.max(life, call('pttl', keys[3]))",
      by: 'if false then',
    },
    primitive: 'flight',
    failing: 'flights',
  },
  "a token is Redis's time alone, and that steps back": {
    edit: {
      language: 'lua',
      find: 'local token = math.max(«last + 1», microseconds())',
      by: '0',
    },
    primitive: 'fenced',
    clockSteps: true,
    faults: ['clock-step'],
    duration: 24_000,
    calm: 0,
    failing: 'tokens',
  },
  "'auto' never sees a replica, and one that lags is promoted": {
    edit: {
      find: '«/^slave\\d+:.*\\bstate=online/m.test(info)»',
      by: 'false',
    },
    primitive: 'all',
    topology: 'cluster',
    faults: ['lagging-failover'],
    duration: 24_000,
    calm: 0,
    failing: 'replicas',
  },
  'a primary that has just lost its replica grants at once': {
    edit: SIMULATED['deposed-primary-grants'],
    primitive: 'all',
    topology: 'sentinel',
    faults: ['split-brain'],
    duration: 16_000,
    calm: 0,
    failing: 'exclusion',
  },
  'a direct grant starts though no replica has it': {
    edit: SIMULATED['direct-grant-unacknowledged'],
    primitive: 'hot',
    topology: 'sentinel',
    calm: 4_000,
    failing: 'earlyStarts',
  },
  'no hold is checked after a reconnect': {
    edit: {
      find: 'connection.reconnects.onReconnect = (node) => detach(() => «this.checkHoldsOn(node)»);',
      by: 'undefined',
    },
    primitive: 'all',
    faults: ['restart'],
    duration: 24_000,
    calm: 0,
    failing: 'notice',
  },
  "another caller's job re-enters the hold that it was started under": {
    edit: {
      find: 'if (holder !== undefined && «chain.has(nameOf(holder))»)',
      by: 'true',
    },
    primitive: 'queued',
    calm: 5_000,
    failing: 'exclusion',
  },
  'no call re-enters, though its holder awaits it': {
    edit: {
      find: 'if (holder !== undefined && «chain.has(nameOf(holder))»)',
      by: 'false',
    },
    primitive: 'queued',
    failing: 'reentry',
  },
  'the worker thread covers only the holds that have a maxStall': {
    edit: {
      find: 'const maxStall = asked ?? guard?.maxStall ?? Infinity; const isCovered = this.watchdogLevels > 0 && lease.renewed && «maxStall > 0»;',
      by: 'asked > 0',
    },
    primitive: 'flight',
    faults: ['block'],
    duration: 15_000,
    calm: 0,
    failing: 'watchdog',
  },
  'the worker thread renews a relayed hold only in the name that its swap will write': {
    edit: SIMULATED['worker-forgets-predecessor'],
    primitive: 'hand-over',
    isEnough: blockedFor(/^relayed: unsent/, 1, Infinity),
    failing: 'watchdog',
  },
  'code starts on the provisional lease of a direct grant': {
    edit: {
      find: 'if («!place?.startsAtOnce || term !== this.ttl» ||',
      by: '!place || !this.mayStartAtOnce',
      borrow: ['const startsAtOnce = isWorthIt && this.mayStartAtOnce &&'],
    },
    primitive: 'hot',
    calm: 4_000,
    failing: 'wholeLease',
  },
  'code starts on an answer that was read after a block': {
    edit: {
      find: 'if («result.isAnswer») return this.onHeld(result, delivery, sentAt, streakEnd);',
      by: 'true',
    },
    primitive: 'hand-over',
    // After a whole lease, the hold would be lost before its code began.
    isEnough: blockedFor(/^(handed|claimed): heard/, 0.6, 0.9),
    failing: 'wholeLease',
  },
  'nothing waits for a replica that is required': {
    edit: {
      find: '«this.needsReplicas = true;» return this;',
      by: '',
    },
    primitive: 'all',
    topology: 'sentinel',
    replicas: 'one',
    faults: ['split-brain'],
    duration: 16_000,
    calm: 0,
    seed: 2,
    failing: 'exclusion',
  },
  'a lease is trusted for twice its length, under node-redis': {
    edit: {
      find: 'return «sentAt + duration -» drift - timerSlack;',
      by: 'sentAt + 2 * duration -',
    },
    primitive: 'stall',
    driver: 'node-redis',
    topology: 'sharded',
    calm: 10_000,
    failing: 'notice',
  },
};
