import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const LONGEST_PAUSE = 200;

/** Signals every process of a group, and says whether there was any. */
export function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch (error) {
    // EPERM: they are there, but run as another user.
    return (error as NodeJS.ErrnoException).code !== 'ESRCH';
  }
}

/** The state letters of a group's members, by Linux's /proc. */
function statesIn(group: number): string[] {
  return readdirSync('/proc').flatMap((entry) => {
    if (!/^\d+$/.test(entry)) return [];
    try {
      const stat = readFileSync(`/proc/${entry}/stat`, 'latin1');
      const [state, , itsGroup] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      return Number(itsGroup) === group ? [state as string] : [];
    } catch {
      // It ended after the listing.
      return [];
    }
  });
}

/** In a container without an init process, nobody reaps orphans and they stay for ever. */
function hasOnlyZombies(group: number): boolean {
  if (process.platform !== 'linux') return false;
  const states = statesIn(group);
  return states.length > 0 && states.every((state) => state === 'Z');
}

/** Resolves once nothing in the group runs. The system has no event for that. */
export async function untilGroupEnds(group: number): Promise<void> {
  for (let pause = 10; signalGroup(group, 0); pause = Math.min(pause * 2, LONGEST_PAUSE)) {
    // Twice, because a member can fork and exit in the middle of one look.
    if (hasOnlyZombies(group) && hasOnlyZombies(group)) return;
    await sleep(pause);
  }
}
