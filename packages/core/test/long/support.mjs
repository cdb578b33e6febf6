import { once } from 'node:events';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { until } from '@leasehold/testkit';

/** Takes a hold that the test's own flow does not inherit. */
export const take = (client, lock, options = {}) => client.thread(() => lock.lock(options));

export const KINDS = {
  lock: (client, name) => client.getLock(name),
  fenced: (client, name) => client.getFencedLock(name),
  fair: (client, name) => client.getFairLock(name),
  spin: (client, name) => client.getSpinLock(name),
  read: (client, name) => client.getReadWriteLock(name).readLock(),
  write: (client, name) => client.getReadWriteLock(name).writeLock(),
};

/** A lock that the given kind excludes. */
export const rivalOf = (kind) => KINDS[kind === 'read' ? 'write' : kind];

export const messageFrom = async (child) => (await once(child, 'message'))[0];

/** Resolves with the owner, once its hold is on record. */
export const untilOnRecord = (client, name) =>
  until(async () => (await client.inspect(name)).owners.find(({ since }) => since !== null));

/** Resolves with a list that fills with the commands that the server runs. */
export async function commandsOn(fixture) {
  const { host, port } = await fixture.deployment.primaryOf(fixture.name);
  const socket = connect({ host, port });
  fixture.defer(() => socket.destroy());
  const commands = [];
  const lines = createInterface({ input: socket }).on('line', (line) => {
    // A user's own client says where it runs, in a record with no hold, whatever its holds do.
    if (line !== '+OK' && !/"recordHolds 1 2 1"|"leasehold_holds:\S+ "process" \S+$/.test(line))
      commands.push(line.replace(/^.*?\] /, '').replaceAll('"', ''));
  });
  socket.write('MONITOR\r\n');
  await once(lines, 'line');
  return commands;
}
