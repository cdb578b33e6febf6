import { hostname } from 'node:os';
import { Events } from './context/events.js';
import type { Driver, Failure, Runtime } from './driver.js';
import { drain } from './engine/hold/drain.js';
import { Holds } from './engine/hold/holds.js';
import { LeaseKeeper } from './engine/hold/lease-keeper.js';
import { OpenCalls } from './engine/wait/open-calls.js';
import { Waits } from './engine/wait/waits.js';
import { Announcer } from './inspection/announcer.js';
import type { Settings } from './options/settings.js';
import { Names } from './protocol/names.js';
import { Connection } from './transport/connection.js';
import { commandFailure } from './transport/failures.js';
import { Subscriptions } from './transport/subscriptions.js';
import { Transport } from './transport/transport.js';
import { Timers } from './util/timers.js';

/** Builds the layers of one client, from the bottom up. */
export function wire(settings: Settings, { clock, random, openDriver }: Runtime) {
  const { responseTimeout, watchdogTimeout, credentials, reentry } = settings;
  const id = random.uuid();
  const connectionName = `leasehold:${id}:${process.pid}:${encodeURIComponent(hostname())}`;
  const events = new Events();
  const timers = new Timers(clock, random);
  const report = (failure: Failure): void =>
    events.emit('error', commandFailure(driver.address, undefined, failure));

  const driver: Driver = openDriver({
    connectionName,
    responseTimeout,
    credentials,
    timers,
    report,
  });
  const connection = new Connection(driver, settings, timers);
  const transport = new Transport(connection, id, watchdogTimeout);
  const subscriptions = new Subscriptions(connection);
  const calls = new OpenCalls(timers);
  const waits = new Waits(transport, subscriptions, calls);
  const keeper = new LeaseKeeper(transport, waits, events, watchdogTimeout);
  const holds = new Holds(waits, keeper, events, reentry === 'explicit');
  const announcer = new Announcer(transport, keeper.held, { id, connectionName });

  async function shutDown(drainTime: number, release: boolean): Promise<void> {
    if (drainTime > 0) await drain(waits, keeper, holds.isExplicit, drainTime);
    calls.turnAway();
    subscriptions.close();
    holds.close(release);
    announcer.close();
    await transport.close();
    timers.clear();
  }

  const names = new Names(id, random, connection);
  return { names, transport, calls, waits, holds, events, shutDown };
}
