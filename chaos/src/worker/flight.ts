import type { Client, Hold } from '@leasehold/core';
import type { FlightAnswer, FlightResult } from '../history.js';
import type { Random } from '../random.js';
import type { Recorder } from './recorder.js';
import type { Workload } from './workload.js';

/** A result tells of the run that made it, so it can be judged even if its runner is killed. */
export function flight(client: Client, random: Random, recorder: Recorder): Workload {
  const flight = client.getSingleFlight('flight');
  const { process, now } = recorder;
  return {
    // The work lasts long enough for other callers to come and wait.
    vary: (round) => ({
      ...round,
      lease: undefined,
      work: Math.max(round.work, random.between(1, 400)),
    }),
    async run({ wait }, work) {
      const keep = random.chance(50) ? random.between(100, 500) : 0;
      const failure = random.chance(15)
        ? new Error("a flight's error reached another caller")
        : undefined;
      const from = now();
      let ran: FlightAnswer['ran'];
      let result: FlightResult | undefined;
      const fly = async (hold: Hold): Promise<FlightResult> => {
        ran = { owner: hold.owner, startedAt: now() };
        await work({ hold, mode: 'exclusive', claims: [hold] });
        if (failure) throw failure;
        return { ...ran, returnedAt: now(), wasValid: hold.isValid, keep };
      };
      try {
        result = await flight.run(fly, { wait, keep });
      } catch (error) {
        if (error !== failure) throw error;
      } finally {
        if (ran || result)
          recorder.note({ kind: 'flight', process, from, until: now(), ran, result });
      }
    },
  };
}
