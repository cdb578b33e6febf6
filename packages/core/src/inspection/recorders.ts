import type { Holds } from '../lease/holds.js';
import { HoldRecords } from '../lease/records/hold-records.js';
import type { Identity } from '../lease/records/script.js';
import { TopRecord } from '../lease/records/top-record.js';
import { WaitRecords } from './wait-records.js';

/** Has a client put on record what `inspect` and `top` read. */
export function startRecording({ keeper, calls }: Holds, client: Identity): { close(): void } {
  const { transport, held } = keeper;
  const top = new TopRecord(transport, client);
  const waits = new WaitRecords(transport, calls.waiters, top, client);
  const holds = [
    new HoldRecords(transport, client, 'locks'),
    new HoldRecords(transport, client, 'permits'),
  ];
  held.ageing.observers.push(...holds, top);
  calls.waiters.observer = waits;
  return { close: () => [...holds, waits, top].forEach((recorder) => recorder.close()) };
}
