import type { Call, Outcome } from '../ledger/call.js';
import type { FlightRun } from '../ledger/flight.js';
import type { Held } from '../ledger/held.js';
import type { Claim, Resource } from '../ledger/resource.js';
import type { Deployment } from '../redis/deployment.js';
import type { Execution, Server } from '../redis/server.js';
import type { Request } from '../redis/request.js';
import type { Store } from '../redis/store.js';
import type { Process } from './process.js';
import type { ProcessClock } from './process-clock.js';

/** What checks can listen to. */
export interface WorldEvents {
  /** A step has run, with all that it set off. */
  step: [];
  /** The clock has moved on to the next step, which has not run yet. */
  timePassed: [];
  executed: [Execution, Deployment];
  /** A reply that is no error has reached its sender. */
  answered: [Request];
  /** The message of a direct grant has reached its client. */
  grantHeard: [owner: string];
  /** The primary lacks something that this store had. */
  dataLost: [Deployment, Store, cause: 'failover' | 'restart'];
  /** A server shows its replica in another state. */
  replicaChanged: [Server];
  /** A request has changed who has a resource on the primary. */
  claimsChanged: [Resource, before: ReadonlyMap<string, Claim>, Execution];
  /** A main thread is blocked from now on. */
  stalled: [Process, duration: number];
  /** A main thread has been blocked at this step of a hand-over. */
  blockedAt: [step: string];
  callBegan: [Call];
  callEnded: [Call, Outcome];
  granted: [Held];
  /** A holder has read `isValid`. */
  asked: [Held, isValid: boolean];
  /** A hold's `release()` has resolved. */
  released: [Held];
  /** A single flight's function has returned. */
  flightReturned: [FlightRun];
  /** Its `run` has then resolved without a warning, so Redis has had its result. */
  flightLanded: [FlightRun];
  /** A call of a single flight has resolved with this. */
  resultReceived: [Call, result: unknown];
  /** The work is done, and the clients have had time to clean up. */
  settled: [];
  /** Every client of a process has closed. */
  closed: [Process, ProcessClock];
}
