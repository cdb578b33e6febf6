/** Starts a run, and resolves once its function is inside. `finish` and `fail` end that. */
export function takeOff(flight, options) {
  return new Promise((resolve, reject) => {
    const work = (hold) => new Promise((finish, fail) => resolve({ hold, finish, fail, result }));
    const result = flight.run(work, options);
    result.then((shared) => reject(new Error(`It did not run, but got ${shared}`)), reject);
  });
}

/** Resolves once Redis has refused the calls that were made so far through `flight`'s client. */
export function untilRefused(flight) {
  return flight.run(mustNotRun, { wait: 20 }).catch((error) => {
    if (error.code !== 'LOCK_TIMEOUT') throw error;
  });
}

export function mustNotRun() {
  throw new Error('A second function ran');
}
