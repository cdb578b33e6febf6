// A process whose tasks wait for a lock, and report their number when they get it.
import { createClient } from '@leasehold/core';
import { connectTo } from '@leasehold/testkit';

const { address, name, count, kind } = JSON.parse(process.argv[2]);
const client = createClient({ redis: connectTo(address) });
const lock = {
  fair: () => client.getFairLock(name),
  read: () => client.getReadWriteLock(name).readLock(),
  write: () => client.getReadWriteLock(name).writeLock(),
}[kind]();

for (let task = 0; task < count; task++) void lock.withLock(() => process.send(task));
