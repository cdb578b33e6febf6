import type { Client, KeptResult, LockInfo, LockOwner, LockParty } from '@leasehold/core';
import { EXIT, Failure, hasCode } from './failure.js';
import { print, printJson, printTable, showName } from './output.js';
import type { Session } from './session.js';

function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(1)} s`;
}

/** Compares this machine's clock with a time from Redis's, so any skew shows in the age. */
const ageOf = (since: number): string => seconds(Math.max(Date.now() - since, 0));

const sinceWhen = (since: number): string => `${new Date(since).toISOString()} (${ageOf(since)})`;

function whereIs({ process }: Pick<LockParty, 'process'>): string {
  return process ? `${showName(process.host)} pid ${process.pid}` : 'host and pid unknown';
}

function describeOwner(owner: LockOwner): string {
  if (owner.mode === 'permit') return `${whereIs(owner)}, permit ${owner.id}`;
  const side = owner.mode === 'exclusive' ? '' : `${owner.mode}, `;
  const held = owner.handedOff ? 'handed off, not claimed yet' : `hold count ${owner.holdCount}`;
  const state = owner.released ? 'released, kept by minHold' : held;
  return `${whereIs(owner)} (${owner.id}), ${side}${state}`;
}

function ownerRows(owner: LockOwner): string[][] {
  const { since, note } = owner;
  return [
    ['owner', describeOwner(owner)],
    ...(since === null ? [] : [['since', sinceWhen(since)]]),
    ...(note === null ? [] : [['note', showName(note)]]),
  ];
}

function describeWaiters({ waiters: { subscribers, queued, processes } }: LockInfo): string {
  const parts = [];
  const waiting = processes.reduce((sum, { count }) => sum + count, 0);
  if (waiting > 0) parts.push(`${waiting} waiting`);
  if (queued.length > 0) parts.push(`${queued.length} queued`);
  if (subscribers === null) parts.push('subscribers unknown');
  else if (subscribers > 0) parts.push(`${subscribers} subscribed`);
  return parts.join(', ') || 'none seen';
}

const describeResult = ({ ttl, bytes }: KeptResult): string =>
  `${bytes} bytes, kept for ${seconds(ttl)} more`;

function summary(lock: LockInfo): string[] {
  const [first, ...others] = lock.owners as [LockOwner, ...LockOwner[]];
  const holder = first.process ? whereIs(first) : `${first.id} (host unknown)`;
  const state = first.released ? ', released' : first.handedOff ? ', handed off' : '';
  const age = first.since === null ? '' : `, for ${ageOf(first.since)}`;
  const note = first.note === null ? '' : `, note ${showName(first.note)}`;
  const more = others.length > 0 ? ` and ${others.length} more` : state;
  const holders = holder + age + note + more;
  const { name, kind, ttl, owners } = lock;
  const permits = `${owners.length} permit${others.length > 0 ? 's' : ''}`;
  return [
    showName(name),
    String(kind),
    seconds(ttl),
    describeWaiters(lock),
    kind === 'semaphore' ? permits + (first.process ? `: ${holders}` : '') : holders,
  ];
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
    ...(lock.keptResult ? [['result', describeResult(lock.keptResult)]] : []),
    ...lock.owners.flatMap(ownerRows),
    ['waiters', describeWaiters(lock)],
    ...lock.waiters.processes.map((each) => [
      'waiting',
      `${whereIs(each)}: ${each.count} since ${sinceWhen(each.since)}`,
    ]),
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
