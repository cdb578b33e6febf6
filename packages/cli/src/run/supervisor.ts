// A process between `leasehold run` and its command. It ends the command before the lease does,
// even if the process that holds the lock is killed or paused.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { killSession, signalSession, untilSessionEnds } from './process-session.js';
import { type Ending, FORWARDED, machineClock, type Order, type Report } from './protocol.js';

let session: number | undefined;
let grace = 0;
let safeUntil = 0;
let stopped = false;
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
  signal('SIGTERM');
  clearTimeout(timer);
  setTimeout(kill, Math.max(Math.min(grace, safeUntil - machineClock()), 0));
}

function prolong(until: number): void {
  if (stopped || until <= safeUntil) return;
  safeUntil = until;
  clearTimeout(timer);
  timer = setTimeout(stop, Math.max(safeUntil - grace - machineClock(), 0));
}

async function execute([program, ...args]: readonly string[]): Promise<Ending> {
  if (machineClock() >= safeUntil - grace) return { exitCode: 1, stopped: true };
  try {
    // In a session of its own, so that signals reach its children too.
    const child = spawn(program as string, args, { stdio: 'inherit', detached: true });
    session = child.pid;
    if (session !== undefined) report({ type: 'started', pid: session });
    const [code, killer] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
    await untilSessionEnds(session as number);
    return { exitCode: code ?? 128 + constants.signals[killer], stopped };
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
  grace = order.grace;
  prolong(order.safeUntil);
  void execute(order.command).then((ending) => {
    session = undefined;
    report({ type: 'ended', ...ending }, () => process.exit());
  });
});
