import { isLoss } from '../api/errors.js';

/**
 * Resolves as soon as `needed` requests have succeeded. Otherwise it rejects once all have settled:
 * with a loss if losses alone are to blame, or else with another of the errors.
 */
export function quorum(requests: readonly Promise<void>[], needed: number): Promise<void> {
  return new Promise((resolve, reject) => {
    let confirmed = 0;
    const errors: unknown[] = [];
    const tally = (): void => {
      if (confirmed >= needed) return resolve();
      if (confirmed + errors.length < requests.length) return;
      const isLost = errors.filter(isLoss).length > requests.length - needed;
      reject(errors.find((error) => isLoss(error) === isLost));
    };
    for (const request of requests) {
      void request
        .then(
          () => confirmed++,
          (error) => errors.push(error),
        )
        .then(tally);
    }
  });
}
