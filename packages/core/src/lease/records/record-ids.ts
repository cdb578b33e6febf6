// A hold is on record under its owner, `<client id>:<thread id>`. A permit has no owner, only the 32
// hex digits of its id, so those begin with a short form of the two.

const CALL_DIGITS = 5;
const OUR_PERMIT = /^([\da-f]{12}8)([\da-f]{5})/;

/** The digits of a client's UUID up to its version. That is 8, where an older release's ids have 4. */
export const shortIdOf = (clientId: string): string =>
  clientId.slice(0, 8) + clientId.slice(9, 13) + clientId.slice(14, 15);

/** How the id of each permit of one call begins, given a new owner for that call. */
export function permitIdStart(owner: string): string {
  const call = Number(owner.slice(owner.indexOf(':') + 1)) % 16 ** CALL_DIGITS;
  return shortIdOf(owner) + call.toString(16).padStart(CALL_DIGITS, '0');
}

/** The `<client>:<thread>` under which a hold is on record. Another party's permit has none. */
export function recordIdOf(owner: string): string | undefined {
  if (owner.includes(':')) return owner;
  const match = OUR_PERMIT.exec(owner);
  return match ? `${match[1]}:${match[2]}` : undefined;
}

/** The client, or its short id, and the thread. */
export const partsOfRecordId = (owner: string): [client: string, thread: string] =>
  (recordIdOf(owner) ?? ':').split(':') as [string, string];
