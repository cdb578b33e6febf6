import type { Client, LockInfo, LockOwner, LockParty } from '@leasehold/core';
import { EXIT, Failure, hasCode } from './failure.js';
import { print, printJson, printTable, showName } from './output.js';
import type { Session } from './session.js';

function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(1)} s`;
}

function whereIs({ process }: LockParty): string {
  return process ? `${showName(process.host)} pid ${process.pid}` : 'host and pid unknown';
}

function describeOwner(owner: LockOwner): string {
  const side = owner.mode === 'exclusive' ? '' : `${owner.mode}, `;
  const state = owner.released ? 'released, kept by minHold' : `hold count ${owner.holdCount}`;
  return `${whereIs(owner)} (${owner.id}), ${side}${state}`;
}

function describeWaiters({ waiters: { subscribers, queued } }: LockInfo): string {
  const parts = [];
  if (queued.length > 0) parts.push(`${queued.length} queued`);
  if (subscribers === null) parts.push('subscribers unknown');
  else if (subscribers > 0) parts.push(`${subscribers} subscribed`);
  return parts.join(', ') || 'none seen';
}

function summary(lock: LockInfo): string[] {
  const [first, ...others] = lock.owners as [LockOwner, ...LockOwner[]];
  const holder = first.process ? whereIs(first) : `${first.id} (host unknown)`;
  const note =
    others.length > 0 ? ` and ${others.length} more` : first.released ? ', released' : '';
  const { name, kind, ttl } = lock;
  return [showName(name), String(kind), seconds(ttl), describeWaiters(lock), holder + note];
}

export function inspectOrRefuse(client: Client, name: string): Promise<LockInfo> {
  return client.inspect(name).catch((error: unknown) => {
    if (!hasCode(error, 'KEY_CONFLICT')) throw error;
    throw new Failure(EXIT.notALock, `${showName(name)} is not a lock, and was left alone.`);
  });
}

export async function inspect(session: Session, name: string): Promise<number> {
  const lock = await inspectOrRefuse(session.createClient(), name);
  if (session.options.json) {
    printJson(lock);
    return EXIT.ok;
  }
  printTable([
    ['name', showName(name)],
    ...(lock.kind === null ? [] : [['kind', lock.kind]]),
    ['state', lock.isLocked ? `held, ${seconds(lock.ttl)} of its lease left` : 'free'],
    ...(lock.fencingToken === null ? [] : [['last token', String(lock.fencingToken)]]),
    ...lock.owners.map((owner) => ['owner', describeOwner(owner)]),
    ['waiters', describeWaiters(lock)],
    ...lock.waiters.queued.map((party) => ['queued', `${whereIs(party)} (${showName(party.id)})`]),
  ]);
  return EXIT.ok;
}

export async function list(session: Session, pattern: string): Promise<number> {
  const { json } = session.options;
  const locks: LockInfo[] = [];
  for await (const lock of session.createClient().list(pattern)) {
    if (json) printJson(lock);
    else locks.push(lock);
  }
  locks.sort((a, b) => (a.name < b.name ? -1 : 1));
  if (locks.length > 0)
    printTable([['NAME', 'KIND', 'LEASE', 'WAITERS', 'HOLDER'], ...locks.map(summary)]);
  else if (!json) print(`No lock that matches ${showName(pattern)} is held.`);
  return EXIT.ok;
}
