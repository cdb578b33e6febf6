// The part of the watchdog's worker thread that talks to Redis. worker-main.ts loads it at the first stall.
import type { Runtime } from '../redis/driver.js';
import { IoredisDriver } from '../redis/drivers/ioredis/ioredis-driver.js';
import { openCluster } from '../redis/drivers/ioredis/open.js';
import { type Directions, trustAsSender } from '../redis/drivers/location/directions.js';
import { sharedClock } from '../redis/drivers/shared-clock.js';
import { system } from '../redis/drivers/system.js';
import { Renewer } from '../lease/worker/renewer.js';
import type { Briefing, Renewing } from '../lease/worker/stall-watcher.js';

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
