import { type Client, createClient, type Lock } from '@leasehold/core';
import { Client as ClientClass } from '@leasehold/core/dist/internal.js';
import { type Adapter, type Open, PERMITS } from './adapter.js';
import { connect } from './connect.js';

function lockAdapter(getLock: (name: string, onlyReads?: boolean) => Lock): Adapter {
  return {
    async run(name, section, onlyReads) {
      const lock = getLock(name, onlyReads);
      await lock.lock();
      await section();
      await lock.unlock();
    },
    hold: (name) => getLock(name).lock(),
  };
}

/** No option does this, so it reaches into the client. */
function recordingSwitch(client: Client): (isOn: boolean) => void {
  const { waiters } = ClientClass.partsOf(client).calls;
  const { observer } = waiters;
  return (isOn) => void (waiters.observer = isOn ? observer : undefined);
}

function semaphoreAdapter(client: Client): Adapter {
  return {
    prepare: (name, permits = PERMITS) =>
      client.getPermitExpirableSemaphore(name).trySetPermits(permits),
    async run(name, section) {
      const semaphore = client.getPermitExpirableSemaphore(name);
      const permit = await semaphore.acquire();
      await section();
      await semaphore.release(permit);
    },
  };
}

function countingAdapter(client: Client): Adapter {
  return {
    prepare: (name, permits = PERMITS) => client.getSemaphore(name).trySetPermits(permits),
    async run(name, section, _onlyReads, permits = 1) {
      const semaphore = client.getSemaphore(name);
      await semaphore.acquire(permits);
      await section();
      await semaphore.release(permits);
    },
  };
}

export const open: Open = (settings, onLost) => {
  const { primitive, lease, explicit, maxStall } = settings;
  const redis = settings.cluster ? connect(settings) : settings.redis;
  const reentry = explicit ? 'explicit' : 'implicit';
  const stalls = maxStall === undefined ? {} : { maxStall };
  const client = createClient({ redis, watchdogTimeout: lease, reentry, ...stalls });
  client.on('lost', onLost);
  if (explicit === 'withLock') {
    return { run: (name, section) => client.getLock(name).withLock(section) };
  }
  switch (primitive) {
    case 'lock':
      return {
        ...lockAdapter((name) => client.getLock(name)),
        setRecording: recordingSwitch(client),
      };
    case 'fair':
      return lockAdapter((name) => client.getFairLock(name));
    case 'read-write':
      return lockAdapter((name, onlyReads) => {
        const pair = client.getReadWriteLock(name);
        return onlyReads ? pair.readLock() : pair.writeLock();
      });
    case 'semaphore':
      return semaphoreAdapter(client);
    case 'counting':
      return countingAdapter(client);
  }
};
