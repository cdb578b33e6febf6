import type { CheckName } from '../checks/index.js';
import type { Focus } from '../plan.js';

/** A bug, as an edit of the product's compiled text. */
export interface Plant {
  /** Under `@leasehold/`. */
  readonly module: string;
  /** It must occur exactly once. */
  readonly replace: string;
  readonly by: string;
  /** For its test: where it shows soonest, and the check that then fails. */
  readonly focus: Focus;
  readonly check: CheckName;
  /** A seed that catches it under that focus. If it no longer does, the test goes on from there. */
  readonly from?: number;
}

const PLAIN: Focus = { workload: ['plain'], fault: ['script-flush'] };

export const PLANTS: Readonly<Record<string, Plant>> = {
  'lease-counted-from-reply': {
    module: 'core/dist/engine/hold/acquisition.js',
    replace: 'watch(lease, grant.sentAt,',
    by: 'watch(lease, keeper.watchdog.clock.leaseNow(),',
    focus: { workload: ['plain'], fault: ['late-reply'] },
    check: 'backing',
  },
  'no-drift-margin': {
    module: 'watchdog/dist/lease.js',
    replace: 'duration / 100 + 2',
    by: '2',
    focus: PLAIN,
    check: 'backing',
    from: 3,
  },
  'no-timer-for-deadline': {
    module: 'watchdog/dist/watchdog.js',
    replace: 'Math.min(lease.deadline, lease.limit)',
    by: 'Math.min(lease.deadline + 100, lease.limit)',
    focus: PLAIN,
    check: 'hearing',
  },
  'late-renewal-revives': {
    module: 'watchdog/dist/watchdog.js',
    replace: 'confirm(lease, sentAt, duration) {\n        if (!this.check(lease))',
    by: 'confirm(lease, sentAt, duration) {\n        if (!lease.watched)',
    focus: { workload: ['permits'], fault: ['pause'] },
    check: 'revival',
    from: 62,
  },
  'renewals-stop': {
    module: 'watchdog/dist/watchdog.js',
    replace: 'conclude(lease, term, renewal) {\n        lease.renewing = false;',
    by: 'conclude(lease, term, renewal) {',
    focus: PLAIN,
    check: 'renewal',
    from: 83,
  },
  'aborted-grant-kept': {
    module: 'core/dist/engine/wait/waiter.js',
    replace: 'return this.undo(this.owner);',
    by: 'return;',
    focus: PLAIN,
    check: 'ghosts',
    from: 26,
  },
  'outage-reads-as-busy': {
    module: 'core/dist/engine/wait/waiter.js',
    replace: 'const { connection } = this.transport;',
    by: `if (!this.ended && !this.staying && this.refusal) return this.end(), this.outcome.onBusy();
      const { connection } = this.transport;`,
    focus: { workload: ['plain'], fault: ['restart'] },
    check: 'refusals',
  },
  'message-during-attempt-ignored': {
    module: 'core/dist/engine/wait/wait-queue.js',
    replace: 'if (outOfDate || missedMessages)',
    by: 'if (missedMessages)',
    focus: PLAIN,
    check: 'wake-ups',
    from: 132,
  },
  'waiters-poll': {
    module: 'core/dist/engine/wait/wait-queue.js',
    replace: 'else if (!this.isListening)',
    by: 'else',
    focus: PLAIN,
    check: 'polling',
    from: 10,
  },
  'endless-hand-overs': {
    module: 'core/dist/engine/wait/hand-over-policy.js',
    replace: 'now < streakEnd && ',
    by: '',
    focus: PLAIN,
    check: 'streaks',
    from: 18,
  },
  'late-copy-not-voided': {
    module: 'core/dist/transport/dispatcher.js',
    replace: 'this.onDoubt(batch.voiding);',
    by: ';',
    focus: { workload: ['plain'], fault: ['late-copy'] },
    check: 'ghosts',
  },
  'replicas-not-counted': {
    module: 'core/dist/transport/dispatcher.js',
    replace: 'replicas >= this.wantedReplicas',
    by: 'true',
    focus: { workload: ['plain'], fault: ['replica-lag'] },
    check: 'replication',
    from: 10,
  },
  'retry-restarts-timeout': {
    module: 'core/dist/transport/dispatcher.js',
    replace: 'batch.lastSetback = setback;',
    by: 'batch.deadline = this.timers.now() + batch.timeout; batch.startClock();',
    focus: { workload: ['plain'], fault: ['lost-request'] },
    check: 'deadlines',
    from: 5,
  },
  'close-keeps-subscriber': {
    module: 'core/dist/wiring.js',
    replace: 'subscriptions.close();',
    by: '',
    focus: PLAIN,
    check: 'close',
  },
  'resend-not-replicated': {
    module: 'core/dist/protocol/batch.lua.js',
    replace: 'if mustWrite and ok',
    by: 'if false and ok',
    focus: { workload: ['plain'], fault: ['replica-lag', 'lost-reply'] },
    check: 'replication',
    from: 54,
  },
  'bad-key-fails-batch': {
    module: 'core/dist/protocol/batch.lua.js',
    replace: 'answer = pcall(action, keys,',
    by: 'answer = true, action(keys,',
    focus: { workload: ['bad-key'] },
    check: 'errors',
  },
  'receipt-ignored': {
    module: 'core/dist/protocol/prelude.lua.js',
    replace: 'if earlier then',
    by: 'if false then',
    focus: { workload: ['latch'], fault: ['lost-reply'] },
    check: 'latch',
  },
  'undo-mints-permits': {
    module: 'core/dist/primitives/semaphore/semaphore.lua.js',
    replace: "tonumber(call('get', keys[2]) or '0')",
    by: "tonumber(call('get', keys[2]) or '1')",
    focus: { workload: ['semaphore'], fault: ['lost-request'] },
    check: 'permits',
    from: 4,
  },
  'release-ignores-owner': {
    module: 'core/dist/primitives/mutex/mutex-shortcut.lua.js',
    replace: "if try('hdel', lock, owner) == 1 then",
    by: "if try('del', lock) == 1 then",
    focus: { workload: ['plain'], fault: ['late-copy'] },
    check: 'backing',
  },
  'tokens-from-counter-alone': {
    module: 'core/dist/primitives/mutex/mutex.lua.js',
    replace: 'math.max(last + 1, time[1] * 1000000 + time[2])',
    by: 'last + 1',
    focus: { workload: ['fenced'], fault: ['empty-restart'] },
    check: 'tokens',
  },
  'readers-ignore-writers': {
    module: 'core/dist/primitives/read-write-lock/readwrite.lua.js',
    replace: 'if not writersWait(keys[3]) then',
    by: 'if true then',
    focus: { workload: ['read-write'], fault: ['script-flush'] },
    check: 'writers',
    from: 4,
  },
  'fair-line-out-of-order': {
    module: 'core/dist/primitives/shared/places.lua.js',
    replace: "math.max(microseconds(), tonumber(last or '0') + 1)",
    by: "tonumber(call('time')[2]) + 1",
    focus: { workload: ['fair'], fault: ['script-flush'] },
    check: 'order',
    from: 10,
  },
  'writer-joins-readers': {
    module: 'core/dist/primitives/read-write-lock/readwrite.lua.js',
    replace: 'left = left or turnLeft',
    by: 'left = turnLeft',
    focus: { workload: ['read-write'] },
    check: 'exclusion',
  },
  'release-not-awaited': {
    module: 'core/dist/engine/hold/hold-entry.js',
    replace: 'return left;',
    by: 'left.catch(() => undefined); return Promise.resolve();',
    focus: PLAIN,
    check: 'releases',
  },
  'worker-renewals-unseen': {
    module: 'core/dist/stand-in/renewer.js',
    replace: 'stamp();',
    by: '',
    focus: { workload: ['stalling'], fault: ['script-flush'] },
    check: 'stalls',
  },
  'worker-stamps-at-reply': {
    module: 'core/dist/stand-in/renewer.js',
    replace: 'stamp();',
    by: 'this.state.moment()();',
    focus: { workload: ['stalling'], fault: ['late-reply'] },
    check: 'backing',
  },
  'worker-ignores-max-stall': {
    module: 'core/dist/stand-in/renewer.js',
    replace: 'if (pulse.age > maxStall)',
    by: 'if (false)',
    focus: { workload: ['stalling'], fault: ['script-flush'] },
    check: 'wedges',
  },
  'worker-ignores-max-hold': {
    module: 'core/dist/stand-in/renewer.js',
    replace: 'this.postedAt + job.endIn',
    by: 'Infinity',
    focus: { workload: ['stalling'], fault: ['script-flush'] },
    check: 'limits',
  },
  'max-hold-runs-over': {
    module: 'core/dist/engine/hold/hold-entry.js',
    replace: 'maxHold - slack',
    by: 'maxHold + slack',
    focus: { workload: ['stalling'], fault: ['script-flush'] },
    check: 'limits',
  },
  'max-hold-keeps-lock': {
    module: 'core/dist/engine/hold/lease-keeper.js',
    replace: "if (ending.reason === 'limit')",
    by: 'if (false)',
    focus: PLAIN,
    check: 'limits',
  },
  'key-changes-ignored': {
    module: 'core/dist/engine/hold/loss-watch.js',
    replace: 'found[index] || this.confirm(lease)',
    by: 'true',
    focus: PLAIN,
    check: 'prompt-loss',
  },
  'ticket-claimed-twice': {
    module: 'core/dist/primitives/shared/tickets.js',
    replace: 'const sources = new Set([bearer]);',
    by: 'const sources = ((globalThis.sourcesOf ??= {})[bearer] ??= new Set([bearer]));',
    focus: { workload: ['hand-off'], fault: ['script-flush'] },
    check: 'tickets',
  },
  'ticket-outlives-its-time': {
    module: 'core/dist/primitives/shared/tickets.lua.js',
    replace: 'owner, bearer, life)',
    by: 'owner, bearer, life * 3)',
    focus: { workload: ['hand-off'], fault: ['script-flush'] },
    check: 'tickets',
  },
  'hand-off-frees-lock': {
    module: 'core/dist/primitives/shared/tickets.lua.js',
    replace: 'owner, bearer, life)',
    by: 'owner, bearer, 1)',
    focus: { workload: ['hand-off'], fault: ['script-flush'] },
    check: 'backing',
  },
  'claim-keeps-token': {
    module: 'core/dist/primitives/mutex/mutex-ticket.lua.js',
    replace: 'drawToken(keys[2], tokenTtl)',
    by: "tonumber(call('get', keys[2]))",
    focus: { workload: ['hand-off'], fault: ['script-flush'] },
    check: 'tokens',
  },
  'short-ticket-wakes-nobody': {
    module: 'core/dist/primitives/mutex/mutex-ticket.lua.js',
    replace: 'if first then',
    by: 'if false then',
    focus: { workload: ['hand-off'], fault: ['script-flush'] },
    check: 'wake-ups',
  },
  'whole-cycle-rejected': {
    module: 'core/dist/inspection/cycles.js',
    replace: 'victims.set(waitId, cycle);',
    by: 'for (const edge of cycle) victims.set(edge.waitId, this.cycleOf(edge.waitId));',
    focus: { workload: ['deadlock'], fault: ['script-flush'] },
    check: 'deadlocks',
  },
  'chain-taken-for-cycle': {
    module: 'core/dist/inspection/deadlocks.js',
    replace: 'if (!graph.hasCycle)',
    by: "if (steps.length > 0 && !graph.hasCycle) suspects[0].call.waiter.cancel(Object.assign(new Error(), { code: 'DEADLOCK' }));\nif (!graph.hasCycle)",
    focus: { workload: ['deadlock'], fault: ['script-flush'] },
    check: 'deadlocks',
  },
  'cycle-never-proven': {
    module: 'core/dist/inspection/deadlocks.js',
    replace: 'closedAt + PROOF_AGE',
    by: 'closedAt + 10 * PROOF_AGE',
    focus: { workload: ['deadlock'], fault: ['script-flush'] },
    check: 'deadlocks',
  },
};
