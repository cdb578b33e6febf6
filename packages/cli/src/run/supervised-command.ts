import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { EXIT, Failure } from '../failure.js';
import { stdioWith } from './descriptors.js';
import { killSession } from './process-session.js';
import type { Ending, Job, Order, Report } from './protocol.js';

function forkSupervisor(descriptors: readonly number[]): ChildProcess {
  const stdio = stdioWith(descriptors);
  // At the lowest free number, Node is sure to mark it close-on-exec, so the command never has it.
  stdio[stdio.indexOf('ignore')] = 'ipc';
  // In a session of its own, so that what kills or pauses our process group spares it.
  return fork(require.resolve('./supervisor.js'), { stdio, detached: true, execArgv: [] });
}

/** The holder's end of a supervisor. See supervisor.ts. */
export class SupervisedCommand {
  /** Settles only when the command and its children have ended. */
  readonly ended: Promise<Ending>;
  private readonly supervisor: ChildProcess;

  constructor(job: Job) {
    this.supervisor = forkSupervisor(job.descriptors);
    this.ended = this.watch();
    this.order({ type: 'start', job });
  }

  order(order: Order): void {
    // Pass a callback, or sending to a supervisor that has exited would raise an error.
    if (this.supervisor.connected) this.supervisor.send(order, () => undefined);
  }

  private async watch(): Promise<Ending> {
    let session: number | undefined;
    let ending: Ending | undefined;
    this.supervisor.on('message', (report: Report) => {
      if (report.type === 'started') session = report.pid;
      else ending = report;
    });
    await once(this.supervisor, 'close');
    if (ending !== undefined) return ending;
    if (session !== undefined) await killSession(session);
    throw new Failure(EXIT.internal, "The command's supervisor died, so the command was killed.");
  }
}
