// The part of the watchdog's worker thread that talks to Redis. worker.ts loads it at the first stall.
import type { Runtime } from './driver.js';
import { IoredisDriver } from './drivers/ioredis/ioredis-driver.js';
import { openCluster } from './drivers/ioredis/open.js';
import { type Directions, trustAsSender } from './drivers/location/directions.js';
import { sharedClock } from './drivers/shared-clock.js';
import { system } from './drivers/system.js';
import { Renewer } from './watchdog-thread/renewer.js';
import type { Briefing, Renewing } from './watchdog-thread/stall-watcher.js';

export function openRenewer(briefing: Briefing): Renewing {
  const directions = briefing.directions as Directions;
  const { location } = directions;
  trustAsSender(directions);
  const client =
    location.server.kind === 'cluster'
      ? openCluster(location, briefing.settings.responseTimeout).on('error', () => undefined)
      : undefined;
  const source = client ? { client } : { location };
  const runtime: Runtime = {
    ...system,
    openDriver: (options) => new IoredisDriver(source, options),
  };
  const renewer = new Renewer(briefing, runtime, sharedClock);
  return {
    renewDue: () => renewer.renewDue(),
    close() {
      renewer.close();
      // The driver takes a cluster client for the user's, and leaves it open.
      client?.disconnect();
    },
  };
}
