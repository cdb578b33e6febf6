import { TOKEN } from '../ledger/formats.js';
import { SET_NX, withForeigner } from './foreign.js';
import { type Form, takeTurn, useAndRelease } from './lock-turn.js';
import { trustLease } from './trusted-lease.js';
import type { Turn, Workload } from './workload.js';

export const tokenLock: Workload = {
  prepare({ ledger }, name) {
    const resource = ledger.declare(name, { format: TOKEN, capacity: 1, polls: true });
    const turn: Turn = async (task) => {
      const lock = task.clientOf(resource).getTokenLock(name);
      if (task.random.chance(0.5)) {
        const withLock: Form = (options, body) =>
          lock.withLock((hold) => useAndRelease(hold, body), options);
        const forms = { withLock };
        return takeTurn(task, { name, resources: [resource], weight: 1, forms, isLock: true });
      }
      const { wait, signal } = task.patience();
      const lease = task.lease();
      const label = `tryLock(${name}, wait ${wait}, lease ${lease})`;
      const call = ledger.begin({
        thread: task,
        label,
        resources: [resource],
        wait,
        weight: 1,
        lease,
        signal,
      });
      const token = await lock
        .tryLock(wait, lease, { signal })
        .catch((error: unknown) => ledger.end(call, { error }));
      if (!token) return ledger.end(call, 'busy');
      // A caller can count only from its call, since it is not told when the attempt was sent.
      const held = trustLease(ledger, call, resource, token, call.startedAt + lease);
      await task.work();
      await ledger.release(held, () => lock.unlock(token));
    };
    return withForeigner(SET_NX, resource, turn);
  },
};
