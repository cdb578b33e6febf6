// A command leads a session, and the first process group in it. Its children may start more groups
// there, as timeout(1) and a shell with job control do. Only Linux lets us find those.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const LONGEST_PAUSE = 200;
const CAN_LIST = process.platform === 'linux' && existsSync('/proc/self/stat');
/** Places in /proc/PID/stat, counted from the field after the name. */
const FIELD = { state: 0, group: 2, session: 3, threads: 17 } as const;

interface Member {
  readonly group: number;
  readonly hasEnded: boolean;
}

/** Signals every process of a group, and says whether there was any. */
function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch (error) {
    // EPERM: they are there, but run as another user.
    return (error as NodeJS.ErrnoException).code !== 'ESRCH';
  }
}

function membersOf(session: number): Member[] {
  if (!CAN_LIST) return [];
  return readdirSync('/proc').flatMap((entry) => {
    if (!/^\d+$/.test(entry)) return [];
    try {
      const stat = readFileSync(`/proc/${entry}/stat`, 'latin1');
      const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      if (Number(fields[FIELD.session]) !== session) return [];
      // The state is only the main thread's, and the others can outlive it.
      const hasEnded = fields[FIELD.state] === 'Z' && Number(fields[FIELD.threads]) <= 1;
      return { group: Number(fields[FIELD.group]), hasEnded };
    } catch {
      // It ended after the listing.
      return [];
    }
  });
}

/** In a container without an init process, nobody reaps orphans and they stay for ever. */
function isRunning(session: number): boolean {
  const members = membersOf(session);
  return members.length > 0 ? members.some(({ hasEnded }) => !hasEnded) : signalGroup(session, 0);
}

export function signalSession(session: number, signal: NodeJS.Signals): void {
  signalGroup(session, signal);
  for (const group of new Set(membersOf(session).map((member) => member.group))) {
    if (group !== session) signalGroup(group, signal);
  }
}

/** Resolves once nothing in the session runs. The system has no event for that. */
export async function untilSessionEnds(session: number, onRunning?: () => void): Promise<void> {
  let pause = 10;
  // Check twice, because a process can fork and exit in the middle of one scan of /proc.
  while (isRunning(session) || isRunning(session)) {
    onRunning?.();
    await sleep(pause);
    pause = Math.min(pause * 2, LONGEST_PAUSE);
  }
}

/** Kills until nothing is left, since a group can be started between a scan and a signal. */
export function killSession(session: number): Promise<void> {
  const kill = (): void => signalSession(session, 'SIGKILL');
  kill();
  return untilSessionEnds(session, kill);
}
