import type { History } from '../history.js';
import { workerOf } from '../settings.js';
import type { Calm } from './calm.js';
import { type Cycle, processesIn } from './cycles.js';
import { stallLimitOf } from './long-tasks.js';
import type { WatchdogDuty } from './watchdog.js';

/** How much the checks had to judge. One that had nothing passes, and proves nothing. */
export function countSeen(
  { holds, tickets, alarms, answers, calls }: History,
  cycles: Cycle[],
  calm: Calm,
  duty: WatchdogDuty,
) {
  const isCalm = (cycle: Cycle): boolean => calm.covers(cycle, processesIn(cycle).map(workerOf));
  const blocked = holds.filter((hold) =>
    duty.blocksOf(hold).some(({ from, until }) => until - from > hold.lease),
  );
  return {
    'relayed holds': holds.filter(({ way }) => way === 'relayed').length,
    'direct grants': holds.filter(({ way }) => way === 'granted').length,
    'one-request hand-overs': holds.filter(({ way }) => way === 'handed').length,
    'claimed grants': holds.filter(({ way }) => way === 'claimed').length,
    "jobs started under another's hold": answers.filter(({ kind }) => kind === 'queued').length,
    'holds blocked for a lease': blocked.length,
    'of those due to be kept': blocked.filter((hold) => duty.covers(hold)).length,
    'stalls past maxStall': holds.filter((hold) => stallLimitOf(hold) !== undefined).length,
    'holds with maxHold': holds.filter(({ maxHold }) => maxHold !== undefined).length,
    tickets: tickets.length,
    'claimed tickets': holds.filter(({ ticket }) => ticket !== undefined).length,
    cycles: cycles.length,
    'calm cycles': cycles.filter(isCalm).length,
    'deadlock events': alarms.length,
    extensions: answers.filter((each) => each.kind === 'extend' && each.said).length,
    'stale tokens': answers.filter((each) => 'wasValid' in each && !each.said).length,
    'latches passed': calls.filter(({ action, result }) => action === 'await' && result).length,
    'shared results': answers.filter((each) => each.kind === 'flight' && !each.ran).length,
  };
}
