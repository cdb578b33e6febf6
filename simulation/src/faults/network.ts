import type { Connection } from '../network/connection.js';
import { atRequest, type Fault, ofConnection, type Scene } from './fault.js';

/** A fault that strikes a subscriber's connection, if there is one. */
function atSubscriber(strike: (connection: Connection, scene: Scene) => void): Fault {
  return ofConnection(strike, (scene) => {
    const subscribers = [...scene.world.network.connections].filter((each) => each.hasSubscribed);
    if (subscribers.length > 0) strike(scene.random.pick(subscribers), scene);
  });
}

function breakOff(connection: Connection, { duration, random, cause }: Scene, what: string): void {
  const delay = random.pick([0, duration]);
  connection.reset({ delay, losesRequests: what !== 'replies' });
  cause(`${connection.name} loses its ${what}, and is reset`, delay);
}

function silence(connection: Connection, { duration, cause }: Scene): void {
  connection.outward.holdFor(duration);
  connection.inward.holdFor(duration);
  cause(`${connection.name} falls silent`, duration);
}

export const networkFaults = {
  'lost-request': atRequest((connection, scene) => breakOff(connection, scene, 'requests')),
  'lost-reply': atRequest((connection, scene) => breakOff(connection, scene, 'replies')),
  'silent-link': atRequest(silence),

  'late-reply': atRequest((connection, { duration, cause }) => {
    connection.inward.holdFor(duration);
    cause(`the replies on ${connection.name} are held up`, duration);
  }),

  // The late arrival does not count as a fault: by then the client must have made the copy
  // harmless.
  'late-copy': atRequest((connection, { duration, cause }) => {
    connection.outward.holdFor(duration);
    connection.reset({ delay: 0, losesRequests: false });
    cause(`${connection.name} is reset, and its request arrives ${duration} ms late`);
  }),

  'lost-messages': atSubscriber((connection, scene) => breakOff(connection, scene, 'messages')),
  'silent-subscriber': atSubscriber(silence),

  partition({ victim, duration, world, cause }) {
    const { process } = victim();
    process.cutOffUntil = Math.max(process.cutOffUntil, world.loop.now + duration);
    cause(`${process.name} is cut off`, duration);
  },

  congestion({ victim, random, duration, world, cause }) {
    const { process } = victim();
    const extra = Math.ceil(random.duration(5, world.plan.settings.responseTimeout));
    process.extraLatency += extra;
    world.loop.after(duration, () => (process.extraLatency -= extra));
    cause(`the packets of ${process.name} take up to ${extra} ms longer`, duration + extra);
  },
} satisfies Record<string, Fault>;
