import { detach } from '../../context/context.js';
import { SLOT_COUNT } from '../protocol/slots.js';
import { ChurnMap } from '../../util/churn-map.js';
import type { Batch, Request } from './batch.js';
import type { Connection } from './connection.js';
import type { Dispatcher } from './dispatcher.js';

// A request with many arguments is as much work for Redis as several.
const ARGUMENTS_PER_REQUEST = 32;

/** Gathers the requests of one tick into one script call per script and group of keys. */
export class Batcher {
  private readonly open = new ChurnMap<number | string, Batch>();
  private flushScheduled = false;
  private lastFlushSize = 0;

  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly connection: Connection,
    private readonly batchSize: number,
    /** False if its requests never wait for replicas, whatever their operations ask for. */
    private readonly carriesGrants: boolean,
  ) {}

  send(request: Request, timeout: number): void {
    const { operation } = request;
    const { script } = operation;
    const { endpoint } = this.connection;
    // Until the endpoint is known, all requests share a batch, which is split when it is written.
    const groupedFor = endpoint.kind === 'unknown' ? undefined : endpoint;
    const group = groupedFor ? this.connection.groupOf(operation.mainKey) : 0;
    const { id } = script;
    const lane = typeof group === 'number' ? id * SLOT_COUNT + group : `${id} ${group}`;

    // A lone caller has nobody to batch with, so write now rather than at the end of the tick.
    const goesAlone = this.lastFlushSize === 1 && this.dispatcher.isIdle;
    let batch = this.open.get(lane);
    // An open batch can be finished already, because closing the client fails it.
    if (batch === undefined || batch.finished) {
      batch = this.dispatcher.createBatch(script, groupedFor);
      this.open.set(lane, batch);
    }
    if (batch.groupedFor !== groupedFor) batch.groupedFor = undefined;
    if (timeout < batch.timeout) batch.timeout = timeout;
    if (operation.needsReplicas && this.carriesGrants) batch.hasGrants = true;
    batch.requests.push(request);
    batch.weight += 1 + Math.floor(operation.args.length / ARGUMENTS_PER_REQUEST);

    if (batch.weight >= this.batchSize || goesAlone) {
      // Redis starts on this one while Node fills the next.
      this.open.delete(lane);
      this.lastFlushSize = batch.requests.length;
      this.dispatchDetached(batch);
    } else if (!this.flushScheduled) {
      this.flushScheduled = true;
      this.dispatcher.timers.clock.nextTick(this.flush);
    }
  }

  private dispatchDetached(batch: Batch): void {
    detach(() => this.dispatcher.dispatch(batch));
  }

  private readonly flush = (): void => {
    this.flushScheduled = false;
    const batches = this.open.values();
    this.open.clear();
    if (batches.length === 0) return;
    // Count requests, not batches: on a cluster, a busy tick makes many batches of one.
    this.lastFlushSize = batches.reduce((sum, { requests }) => sum + requests.length, 0);
    this.dispatcher.dispatchAll(batches);
  };
}
