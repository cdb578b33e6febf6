// The part of the watchdog's worker thread that talks to Redis. worker-main.ts loads it at the first stall.
import type { Runtime } from '../redis/driver.js';
import { IoredisDriver } from '../redis/drivers/ioredis/ioredis-driver.js';
import { type Directions, trustAsSender } from '../redis/drivers/location/directions.js';
import { sharedClock } from '../redis/drivers/shared-clock.js';
import { system } from '../redis/drivers/system.js';
import { Renewer } from '../lease/worker/renewer.js';
import type { RenewerInput, RenewerHandle } from '../lease/worker/stall-watcher.js';

export function openRenewer(input: RenewerInput): RenewerHandle {
  const directions = input.directions as Directions;
  const { location } = directions;
  trustAsSender(directions);
  const runtime: Runtime = {
    ...system,
    openDriver: (options) => new IoredisDriver({ location }, options),
  };
  return new Renewer(input, runtime, sharedClock);
}
