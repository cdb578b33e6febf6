import type { History } from '../history.js';
import { workerOf } from '../settings.js';
import type { Calm } from './calm.js';
import { type Cycle, processesIn } from './cycles.js';
import { mustSurvive, stallLimitOf } from './long-tasks.js';

/** How much the checks had to judge. One that had nothing passes, and proves nothing. */
export function countSeen(
  { holds, tickets, alarms, answers, calls }: History,
  cycles: Cycle[],
  calm: Calm,
) {
  const isCalm = (cycle: Cycle): boolean => calm.covers(cycle, processesIn(cycle).map(workerOf));
  return {
    'relayed holds': holds.filter(({ way }) => way === 'relayed').length,
    'direct grants': holds.filter(({ way }) => way === 'granted').length,
    stalls: holds.filter(({ block }) => block).length,
    'calm stalls within maxStall': holds.filter((hold) => mustSurvive(hold, calm)).length,
    'stalls past maxStall': holds.filter((hold) => stallLimitOf(hold) !== undefined).length,
    'holds with maxHold': holds.filter(({ maxHold }) => maxHold !== undefined).length,
    tickets: tickets.length,
    'claimed holds': holds.filter(({ ticket }) => ticket !== undefined).length,
    cycles: cycles.length,
    'calm cycles': cycles.filter(isCalm).length,
    'deadlock events': alarms.length,
    extensions: answers.filter((each) => each.kind === 'extend' && each.said).length,
    'stale tokens': answers.filter((each) => 'wasValid' in each && !each.said).length,
    'latches passed': calls.filter(({ action, result }) => action === 'await' && result).length,
    'shared results': answers.filter((each) => each.kind === 'flight' && !each.ran).length,
  };
}
