import { Acknowledgement } from '../ledger/acknowledgement.js';
import { Ledger } from '../ledger/ledger.js';
import { Network } from '../network/network.js';
import type { Random } from '../random.js';
import type { Lua } from '../redis/lua.js';
import type { Conditions } from './conditions.js';
import { Environment } from './environment.js';

/** Everything that the workloads, faults and checks of one run share. */
export class World extends Environment {
  readonly network = new Network(this);
  readonly ledger = new Ledger(this);
  readonly acknowledgement = new Acknowledgement(this, this.ledger);

  constructor(plan: Conditions, random: Random, lua: Lua) {
    super(plan, random, lua);
    // Replicas join last, so that the records above hear of them.
    if (plan.startsWithReplica) for (const each of this.deployments) each.resynchronize();
  }
}
