import type { Hold } from '@leasehold/core';
import { EXIT, exitCodeOfSignal, Failure, hasCode } from '../failure.js';
import { showName, warn } from '../output.js';
import type { Session } from '../session.js';
import { whyLockIsBusy, whyPermitsAreBusy } from './busy.js';
import { inheritedDescriptors } from './descriptors.js';
import { type HoldingOptions, whileHolding } from './holding.js';
import { type Ending, FORWARDED, machineClock } from './protocol.js';
import { SupervisedCommand } from './supervised-command.js';

export interface RunOptions extends HoldingOptions {
  readonly conflictExitCode: number;
  readonly maxHold?: number;
  readonly lease: number;
  readonly killAfter: number;
}

// The rest of the lease covers clock drift, a late timer and the time that SIGKILL takes.
const SAFE_SHARE = 0.9;
const CONFIRMATIONS_PER_LEASE = 10;

/**
 * Extends the hold, and returns until when it is certain. The watchdog reports a loss only when it
 * happens, which leaves no time to stop the command.
 */
async function confirm(hold: Hold, lease: number): Promise<number> {
  const sentAt = machineClock();
  await hold.extend(lease);
  return sentAt + lease * SAFE_SHARE;
}

async function superviseUnder(
  hold: Hold,
  command: SupervisedCommand,
  lease: number,
): Promise<Ending> {
  const confirming = setInterval(() => {
    confirm(hold, lease).then(
      (safeUntil) => command.order({ type: 'prolong', safeUntil }),
      // Without a new deadline, the supervisor stops the command by itself.
      () => undefined,
    );
  }, lease / CONFIRMATIONS_PER_LEASE);
  hold.signal.addEventListener('abort', () => command.order({ type: 'stop' }));
  return command.ended.finally(() => clearInterval(confirming));
}

function exitCodeOf({ exitCode, stopped, startError }: Ending, hold: Hold, program: string) {
  if (startError === 'ENOENT') throw new Failure(EXIT.notFound, `${showName(program)}: not found.`);
  if (startError !== undefined) {
    throw new Failure(EXIT.cannotExecute, `${showName(program)}: cannot be run (${startError}).`);
  }
  if (!stopped) return exitCode;
  hold.signal.throwIfAborted();
  const message = `The hold on ${showName(hold.name)} could not be renewed in time, so it is lost.`;
  throw new Failure(EXIT.lost, `${message} The command was stopped.`);
}

export async function run(
  session: Session,
  name: string,
  words: readonly string[],
  options: RunOptions,
): Promise<number> {
  if (process.platform === 'win32') {
    throw new Failure(EXIT.usage, 'run needs process groups, which Windows does not have.');
  }
  const { permits, maxHold, lease, killAfter } = options;
  const descriptors = inheritedDescriptors();
  const client = session.createClient({ watchdogTimeout: lease });
  client.on('released', ({ error }) => {
    const held = permits === undefined ? 'lock' : 'permit';
    if (error) warn(`The ${held} may stay taken until its lease ends. ${error.message}`);
  });

  const interruption = new AbortController();
  let command: SupervisedCommand | undefined;
  for (const signal of FORWARDED) {
    process.on(signal, () => {
      if (command) command.order({ type: 'signal', signal });
      else if (signal !== 'SIGWINCH')
        interruption.abort(new Failure(exitCodeOfSignal(signal), `Interrupted by ${signal}.`));
    });
  }

  const work = async (hold: Hold): Promise<number> => {
    const limit =
      maxHold === undefined ? undefined : { at: machineClock() + maxHold, grace: killAfter };
    const safeUntil = await confirm(hold, lease);
    interruption.signal.throwIfAborted();
    hold.signal.throwIfAborted();
    // Ctrl-Z would pause the renewals but not the command.
    process.on('SIGTSTP', () => undefined);
    const grace = Math.min(killAfter, lease / 4);
    command = new SupervisedCommand({ command: words, descriptors, safeUntil, grace, limit });
    const ending = await superviseUnder(hold, command, lease);
    const exitCode = exitCodeOf(ending, hold, words[0] as string);
    if (!ending.overran) return exitCode;
    // Not thrown, so that a loss which only the release finds still decides the exit code.
    const held = `The command held ${showName(name)} for its --max-hold of ${maxHold} ms`;
    warn(`${held}, and was stopped.`);
    return EXIT.overran;
  };
  try {
    return await whileHolding(client, name, work, options, interruption.signal);
  } catch (error) {
    if (!hasCode(error, 'LOCK_TIMEOUT')) throw error;
    // A skip that counts as success prints nothing, or cron would mail it at every tick.
    if (options.conflictExitCode === EXIT.ok) return EXIT.ok;
    const why =
      permits === undefined
        ? whyLockIsBusy(name, error)
        : await whyPermitsAreBusy(client, name, permits);
    throw new Failure(options.conflictExitCode, why);
  }
}
