import { stall } from '../world/stall.js';
import type { Fault } from './fault.js';

export const processFaults = {
  /** Stops a process as SIGSTOP does, so its worker threads stop too. */
  pause({ victim, duration, cause }) {
    const { process } = victim();
    if (process.state !== 'running') return;
    const threads = [process, ...process.workers];
    for (const thread of threads) thread.state = 'paused';
    cause(`${process.name} pauses`, duration, () => threads.forEach((thread) => thread.resume()));
  },

  stall: ({ world, victim, duration }) => stall(world, victim().process, duration),

  'worker-crash'({ victim, random, cause }) {
    const { name, threads } = victim();
    const { crashWorker } = random.pick([...threads.values()]);
    if (crashWorker === undefined) return;
    cause(`a worker of ${name} crashes`);
    crashWorker();
  },

  crash({ fleet, victim, cause }) {
    const application = victim();
    cause(`${application.name} crashes`);
    application.crash();
    fleet.replace(application);
  },

  close({ fleet, victim, random, duration, cause }) {
    const application = victim();
    const options = { drain: random.pick([0, duration]), release: random.chance(0.5) };
    cause(`${application.name} is told to close`, options.drain);
    application.process.run('input', () => void application.close(options));
    fleet.replace(application);
  },
} satisfies Record<string, Fault>;
