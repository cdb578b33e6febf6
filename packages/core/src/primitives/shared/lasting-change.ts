import type { Operation } from '../../redis/protocol/operation.js';
import type { Transport } from '../../redis/transport/transport.js';

/**
 * Sends a change of a count, which no lease would make good if a failover lost it. The caller has
 * the primary's answer at once, and the request is repeated until replicas have it too. It must
 * be an action that runs once: its receipt is replicated with it, and so is on whichever server is left.
 */
export function changeLastingly<R>(transport: Transport, operation: Operation<R>): Promise<R> {
  return new Promise((resolve, reject) => {
    let isAnswered = false;
    operation.replicated().onUnacknowledged = (reply) => {
      isAnswered = true;
      resolve(operation.decode(reply));
    };
    transport.call(operation).then(resolve, (error: Error) => {
      if (!isAnswered) return reject(error);
      transport.cleanUp(operation, transport.patience);
    });
  });
}
