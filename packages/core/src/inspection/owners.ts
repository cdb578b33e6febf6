import type { Keys } from '../redis/protocol/keys.js';
import { Operation, type Reply } from '../redis/protocol/operation.js';
import type { Transport } from '../redis/transport/transport.js';
import { type Directory, processIn } from './directory.js';
import { onHolds } from '../lease/records/hold-records.js';
import { recordsScript } from '../lease/records/script.js';
import type { LockOwner, LockParty } from './types.js';

// The thread id of a hold that was handed off to a ticket. No real thread has so long an id.
const TICKET_OWNER = /^-\d{40}$/;

export function idsIn(field: string): Omit<LockParty, 'process'> {
  const id = field.replace(/(:released)?(:write)?$/, '');
  return { id, clientId: id.split(':')[0] as string };
}

function decodeRecord(reply: Reply) {
  const [now, record = '', process = ''] = (reply as unknown[]).map(String);
  const [, since, note] = /^(\d+) ?(.*)$/s.exec(record) ?? [];
  return {
    since: since === undefined ? null : Number(since),
    age: since === undefined ? null : Number(now) - Number(since),
    note: note || null,
    process: processIn(process),
  };
}

export type OwnerDetails = Omit<LockOwner, 'mode' | 'holdCount'> & { readonly age: number | null };

/** All that can be found out about one field of a lock's hash. It never fails. */
export async function lookUpOwner(
  transport: Transport,
  directory: Directory,
  keys: Keys,
  field: string,
): Promise<OwnerDetails> {
  const { id, clientId } = idsIn(field);
  const thread = id.slice(clientId.length + 1);
  const handedOff = TICKET_OWNER.test(thread);
  const slip = [keys.main, keys.own('ticket', `:${thread}`)];
  const reading = handedOff
    ? new Operation(recordsScript, 'readSlip', keys.main, slip, [])
    : onHolds('readHold', clientId, [thread]);
  const record = await transport.call(reading.giving(decodeRecord)).catch(() => decodeRecord([]));
  const process = record.process ?? (await directory.find(clientId));
  return { id, clientId, ...record, process, released: field.includes(':released'), handedOff };
}
