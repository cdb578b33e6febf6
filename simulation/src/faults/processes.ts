import type { Fault } from './fault.js';

export const processFaults = {
  pause({ victim, duration, cause }) {
    const { process } = victim();
    if (process.state !== 'running') return;
    process.state = 'paused';
    cause(`${process.name} pauses`, duration, () => process.resume());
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
