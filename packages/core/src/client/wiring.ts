import { hostname } from 'node:os';
import { Events } from '../context/events.js';
import type { Driver, Failure, Runtime } from '../redis/driver.js';
import { drain } from '../lease/drain.js';
import { Holds } from '../lease/holds.js';
import { LeaseKeeper } from '../lease/lease-keeper.js';
import { LossWatch } from '../lease/loss-watch.js';
import { OpenCalls } from '../line/open-calls.js';
import { Waits } from '../line/waits.js';
import { HolderLookup } from '../inspection/holder-lookup.js';
import { Deadlocks } from '../inspection/deadlocks.js';
import { lastingHolds } from '../inspection/deadlock-candidate.js';
import { startRecording } from '../inspection/recorders.js';
import type { Settings } from '../api/options/settings.js';
import { clientIdFrom, Names } from '../redis/protocol/names.js';
import { Connection } from '../redis/transport/connection.js';
import { commandFailure } from '../redis/transport/failures.js';
import { KeyChanges } from '../redis/transport/key-changes.js';
import { Subscriptions } from '../redis/transport/subscriptions.js';
import { Transport } from '../redis/transport/transport.js';
import { Timers } from '../util/timers.js';
import { ThreadGuard } from '../lease/worker/thread-guard.js';

/** Builds the layers of one client, from the bottom up. */
export function wire(settings: Settings, { clock, random, openDriver, threads }: Runtime) {
  const { responseTimeout, watchdogTimeout, credentials, reentry } = settings;
  const id = clientIdFrom(random);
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
  const names = new Names(id, random, connection);
  const waits = new Waits(names, transport, subscriptions, calls, events);
  const client = { id, connectionName };
  const guard = threads && new ThreadGuard({ threads, connection, settings, client, events });
  const keeper = new LeaseKeeper(transport, waits, events, guard, watchdogTimeout);
  const holds = new Holds(waits, keeper, events, reentry === 'explicit');
  const channels = new Subscriptions(connection);
  const lossWatch = new LossWatch(keeper, new KeyChanges(connection), channels);
  const deadlocks = new Deadlocks(transport, events, client, settings.onDeadlock === 'reject');
  keeper.signalObserver = lossWatch;
  keeper.held.ageing.observers.push(lossWatch);
  const recorders = startRecording(holds, client);
  if (holds.isExplicit) keeper.held.ageing.observers.push(lastingHolds);
  holds.waiting.observers.push(deadlocks);

  async function shutDown(drainTime: number, release: boolean): Promise<void> {
    if (drainTime > 0) await drain(waits, keeper, holds.isExplicit, drainTime);
    calls.turnAway();
    waits.memberships.close();
    subscriptions.close();
    holds.close(release);
    for (const part of [lossWatch, recorders, deadlocks]) part.close();
    await Promise.all([transport.close(), guard?.close()]);
    timers.clear();
  }

  const holders = new HolderLookup(transport, client);
  return { names, transport, calls, waits, holds, holders, events, shutDown };
}
