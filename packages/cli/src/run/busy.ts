// What `run` says when it finds a name busy.
import type { Client, LockOwner } from '@leasehold/core';
import { messageOf } from '../failure.js';
import { showName } from '../output.js';

const MOST_NAMED = 3;

/** The library's error already names the holder of a lock. */
export function whyLockIsBusy(name: string, timeout: unknown): string {
  const holder = /" (is held by .*)/s.exec(messageOf(timeout))?.[1];
  const message = `${showName(name)} is busy, so the command was not run.`;
  return holder ? `${message} It ${holder}` : message;
}

function inWords({ id, process, note }: LockOwner): string {
  const who = process ? `pid ${process.pid} on ${showName(process.host)}` : `the permit ${id}`;
  return note === null ? who : `${who} with the note ${JSON.stringify(note)}`;
}

export async function whyPermitsAreBusy(
  client: Client,
  name: string,
  permits: number,
): Promise<string> {
  const message = `${showName(name)} is busy at its limit of ${permits}, so the command was not run.`;
  // The name was busy, whether or not Redis will say who has it.
  const { owners } = await client.inspect(name).catch(() => ({ owners: [] }));
  if (owners.length === 0) return message;
  const holders = owners.slice(0, MOST_NAMED).map(inWords);
  if (owners.length > MOST_NAMED) holders.push(`${owners.length - MOST_NAMED} more`);
  return `${message} It is held by ${holders.join(', and by ')}.`;
}
