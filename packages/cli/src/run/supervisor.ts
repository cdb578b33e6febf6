// A process between `leasehold run` and its command. It ends the command before the lease does,
// even if the process that holds the lock is killed or paused.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { stdioWith } from './descriptors.js';
import { killSession, signalSession, untilSessionEnds } from './process-session.js';
import {
  type Ending,
  FORWARDED,
  type Job,
  machineClock,
  type Order,
  type Report,
} from './protocol.js';

let session: number | undefined;
let grace = 0;
let safeUntil = 0;
let stopped = false;
let overran = false;
let timer: NodeJS.Timeout | undefined;

function report(message: Report, then: () => void = () => undefined): void {
  // Pass a callback, or sending to a holder that has exited would raise an error.
  process.send?.(message, then);
}

function signal(name: NodeJS.Signals): void {
  if (session !== undefined) signalSession(session, name);
}

function kill(): void {
  if (session !== undefined) void killSession(session);
}

function stop(): void {
  if (stopped) return;
  stopped = true;
  // Many programs take a second SIGTERM as an order to skip their clean-up.
  if (!overran) signal('SIGTERM');
  clearTimeout(timer);
  setTimeout(kill, Math.max(Math.min(grace, safeUntil - machineClock()), 0));
}

/** The hold is still renewed meanwhile. If that fails, `stop` brings SIGKILL forward. */
function stopAtLimit(killAfter: number): void {
  if (stopped) return;
  overran = true;
  signal('SIGTERM');
  setTimeout(kill, killAfter);
}

function prolong(until: number): void {
  if (stopped || until <= safeUntil) return;
  safeUntil = until;
  clearTimeout(timer);
  timer = setTimeout(stop, Math.max(safeUntil - grace - machineClock(), 0));
}

async function execute({ command, descriptors, limit }: Job): Promise<Ending> {
  const [program, ...args] = command;
  if (machineClock() >= safeUntil - grace) return { exitCode: 1, stopped: true };
  try {
    // In a session of its own, so that signals reach its children too.
    const child = spawn(program as string, args, { stdio: stdioWith(descriptors), detached: true });
    session = child.pid;
    if (session !== undefined) report({ type: 'started', pid: session });
    if (limit) setTimeout(stopAtLimit, Math.max(limit.at - machineClock(), 0), limit.grace);
    const [code, killer] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
    await untilSessionEnds(session as number);
    return { exitCode: code ?? 128 + constants.signals[killer], stopped, overran };
  } catch (error) {
    if (session !== undefined) throw error;
    return { exitCode: 1, stopped, startError: (error as NodeJS.ErrnoException).code ?? 'EINVAL' };
  }
}

// Ignore these: a service manager signals every process, and the command gets its own signal.
for (const name of FORWARDED) process.on(name, () => undefined);

process.on('disconnect', () => (session === undefined ? process.exit() : stop()));
process.on('message', (order: Order) => {
  if (order.type === 'prolong') return prolong(order.safeUntil);
  if (order.type === 'signal') return signal(order.signal);
  if (order.type === 'stop') return stop();
  grace = order.job.grace;
  prolong(order.job.safeUntil);
  void execute(order.job).then((ending) => {
    session = undefined;
    report({ type: 'ended', ...ending }, () => process.exit());
  });
});
