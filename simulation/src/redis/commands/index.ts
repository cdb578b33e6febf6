import { NotModelled, Status } from '../reply.js';
import { type Command, reads } from './command.js';
import { hashCommands } from './hashes.js';
import { keyCommands } from './keys.js';
import { sortedSetCommands } from './sorted-sets.js';
import { stringCommands } from './strings.js';

/** The commands on keys, each of which the tests compare with a real server's. */
export const DATA_COMMANDS = {
  ...keyCommands,
  ...stringCommands,
  ...hashCommands,
  ...sortedSetCommands,
};

/** What a script or a connection can call. Those about the connection itself are in session.ts. */
export const COMMANDS: Readonly<Record<string, Command>> = {
  ...DATA_COMMANDS,
  // The only list is Redisson's fair queue, which no party here writes.
  lrange: reads(() => []),
  ping: reads(() => new Status('PONG')),
  hello: reads(({ version }) => ['server', 'redis', 'version', version, 'mode', 'standalone']),
  info: reads((host, section) => host.info(section)),
  publish: reads((host, channel, message) => host.publish(channel, message)),
  pubsub: reads((host, form, ...channels) => {
    // There is no cluster, so nobody subscribes to a sharded channel.
    if (form.toLowerCase() !== 'numsub') throw new NotModelled(`PUBSUB ${form}`);
    return channels.flatMap((channel) => [channel, host.subscribersOf(channel)]);
  }),
  time: reads(({ store }) => {
    const now = store.microseconds();
    return [String(Math.floor(now / 1e6)), String(now % 1e6)];
  }),
};
