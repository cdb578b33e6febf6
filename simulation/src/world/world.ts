import { EventEmitter } from 'node:events';
import { Acknowledgement } from '../ledger/acknowledgement.js';
import { Ledger } from '../ledger/ledger.js';
import { Network } from '../network/network.js';
import type { Plan } from '../plan.js';
import type { Random } from '../random.js';
import { Deployment } from '../redis/deployment.js';
import type { Lua } from '../redis/lua.js';
import type { WorldEvents } from './events.js';
import { Loop } from './loop.js';
import { Trace } from './trace.js';
import { Weather } from './weather.js';

/** All that one run's parts share. */
export class World {
  readonly loop = new Loop();
  readonly trace = new Trace(this.loop);
  readonly events = new EventEmitter<WorldEvents>().setMaxListeners(0);
  readonly network = new Network();
  readonly weather: Weather;
  /** The same but for stalls and the replica, which are no trouble to a worker thread. */
  readonly workerWeather: Weather;
  /** The same but for a replica that is slow, comes or goes, which is no trouble to a hold. */
  readonly primaryWeather: Weather;
  readonly ledger: Ledger;
  readonly acknowledgement: Acknowledgement;
  /** Independent of each other. Only a RedLock uses more than the first. */
  readonly deployments: readonly [Deployment, ...Deployment[]];

  constructor(
    readonly plan: Plan,
    readonly random: Random,
    readonly lua: Lua,
  ) {
    this.weather = new Weather(this.loop, plan.recovery);
    this.workerWeather = new Weather(this.loop, plan.recovery);
    this.primaryWeather = new Weather(this.loop, plan.recovery);
    this.ledger = new Ledger(this);
    this.acknowledgement = new Acknowledgement(this);
    const deploy = (index: number): Deployment => new Deployment(`redis${index}`, this);
    const others = Array.from({ length: plan.deployments - 1 }, (_, index) => deploy(index + 2));
    this.deployments = [deploy(1), ...others];
  }
}
