import type { Redis } from 'ioredis';
import { EXIT, Failure } from '../failure.js';
import type { Session } from '../session.js';
import { fault, ok, risk, type Verdict } from './finding.js';

// In seconds. A healthy replica reports every second.
const STALE_REPLICA = 5;

export type Info = Record<string, string | undefined>;

const unacknowledged = (why: string): string =>
  `Grants do not wait for replicas, so a failover can lose a lock: fence your writes. ${why}`;

/** Gives the reason if this server cannot be asked to wait for its replicas. */
export async function whyNoWait(session: Session, node: Redis): Promise<string | undefined> {
  if (session.isProxy) return 'A proxy carries no WAIT.';
  try {
    await session.answerTo(node.wait(0, 1));
    return undefined;
  } catch (error) {
    if (error instanceof Failure && error.exitCode === EXIT.refused) return error.message;
    throw error;
  }
}

/** Says what `replicas: 'auto'` does on this primary. */
export function judgeReplicas(info: Info, failsOver: boolean, noWait: string | undefined): Verdict {
  if (info.role === 'slave') return fault('This server is a replica. Locks need the primary.');
  const replicas = Object.keys(info)
    .filter((key) => /^slave\d+$/.test(key))
    .map((key) => new URLSearchParams(info[key]?.replaceAll(',', '&')));
  if (replicas.length === 0) {
    return failsOver
      ? risk('None. Nothing can take over if this primary fails.')
      : ok('None, so no failover can lose a lock.');
  }
  const online = replicas.filter((replica) => replica.get('state') === 'online');
  const current = online.filter((replica) => Number(replica.get('lag')) <= STALE_REPLICA);
  const count = `${replicas.length} connected, ${replicas.length - current.length} behind.`;
  if (noWait !== undefined) return risk(`${count} ${unacknowledged(noWait)}`);
  if (online.length === 0) return risk(`${count} ${unacknowledged('None has finished syncing.')}`);
  if (current.length === 0) {
    return fault(
      `${count} Grants fail with REPLICATION_FAILED until one catches up or is dropped.`,
    );
  }
  const judge = current.length === replicas.length ? ok : risk;
  return judge(`${count} A grant counts once one of them has it.`);
}

export async function judgeWithoutInfo(session: Session, node: Redis): Promise<Verdict> {
  const noWait = await whyNoWait(session, node);
  if (noWait !== undefined) return risk(unacknowledged(noWait));
  return risk(
    'Without INFO they are found with WAIT, and a grant counts once one has it. Before Redis 7.2, ' +
      'one that lags is then taken to be gone. Allow INFO.',
  );
}
