import { randomUUID } from 'node:crypto';
import { Cluster, type Redis } from 'ioredis';
import { EXIT, Failure, messageOf } from '../failure.js';
import type { Session } from '../session.js';
import { examine, fault, type Finding, ok, risk, type Verdict } from './finding.js';
import { type Info, judgeReplicas, judgeWithoutInfo, whyNoWait } from './replicas.js';

const PINGS = 5;
const SHARD_SAMPLES = 64;
const SLOW_ROUND_TRIP = 50;

function judgeVersion(info: Info): Verdict {
  const version = info.redis_version ?? 'of unknown version';
  const name = info.valkey_version ? `Valkey ${info.valkey_version}` : `Redis ${version}`;
  const isOld = version.localeCompare('6.2', 'en', { numeric: true }) < 0;
  return isOld ? fault(`${name}. Leasehold needs 6.2 or later.`) : ok(`${name}.`);
}

function judgeEviction({ maxmemory_policy: policy, maxmemory }: Info): Verdict {
  if (policy === undefined) return risk('The server does not tell. It must be noeviction.');
  if (policy === 'noeviction') return ok('The policy is noeviction.');
  const advice = 'Set maxmemory-policy to noeviction.';
  return maxmemory === '0'
    ? risk(`${policy} will evict held locks once maxmemory is set. ${advice}`)
    : fault(`${policy} evicts held locks when memory is short. ${advice}`);
}

async function judgeRoundTrip(session: Session, node: Redis): Promise<Verdict> {
  const times = [];
  while (times.length < PINGS) {
    const sentAt = performance.now();
    await session.answerTo(node.ping());
    times.push(performance.now() - sentAt);
  }
  const median = times.sort((a, b) => a - b)[Math.floor(PINGS / 2)] as number;
  const measured = `${median.toFixed(2)} ms, the median of ${PINGS}.`;
  return median > SLOW_ROUND_TRIP
    ? risk(`${measured} Every lock and unlock takes that long, out of its lease.`)
    : ok(measured);
}

function parseInfo(text: string): Info {
  const lines = [...text.matchAll(/^(\w+):(.*)$/gm)];
  return Object.fromEntries(lines.map(([, key, value]) => [key as string, value]));
}

/** A proxy has no INFO of its servers, but a script can ask whichever one it is sent to. */
async function infoOfShards({ redis, prefix }: Session): Promise<Info[]> {
  const askOne = async (): Promise<Info> =>
    parseInfo(String(await redis.eval("return redis.call('info')", 1, prefix + randomUUID())));
  const infos = await Promise.all(Array.from({ length: SHARD_SAMPLES }, askOne));
  return [...new Map(infos.map((info) => [info.run_id, info])).values()];
}

async function examineNode(session: Session, node: Redis): Promise<Finding[]> {
  const { isProxy, options } = session;
  const roundTrip = (): Promise<Finding> =>
    examine('round trip', () => judgeRoundTrip(session, node));
  let infos: Info[];
  try {
    infos = await session.answerTo(
      isProxy ? infoOfShards(session) : node.info().then((text) => [parseInfo(text)]),
    );
  } catch (error) {
    if (!(error instanceof Failure) || error.exitCode !== EXIT.refused)
      return [{ check: 'server', ...fault(messageOf(error)) }];
    const unchecked = risk(`Version and eviction are unchecked. ${error.message}`);
    const replicas = await examine('replicas', () => judgeWithoutInfo(session, node));
    return [{ check: 'server', ...unchecked }, replicas, await roundTrip()];
  }
  const failsOver = node !== session.redis || options.sentinel !== undefined;
  const hasReplicas = infos.some((info) => info.slave0 !== undefined);
  const noWait = hasReplicas ? await whyNoWait(session, node).catch(messageOf) : undefined;
  const findings = infos.flatMap((info, index) =>
    labelled(isProxy ? `Shard ${index + 1} of ${infos.length}, port ${info.tcp_port}: ` : '', [
      { check: 'server', ...judgeVersion(info) },
      { check: 'eviction', ...judgeEviction(info) },
      { check: 'replicas', ...judgeReplicas(info, failsOver, noWait) },
    ]),
  );
  return [...findings, await roundTrip()];
}

function labelled(where: string, findings: readonly Finding[]): Finding[] {
  return findings.map((finding) => ({ ...finding, message: where + finding.message }));
}

export function primariesOf({ redis }: Session): Redis[] {
  return redis instanceof Cluster ? redis.nodes('master') : [redis];
}

/** The settings and the distance of each primary. */
export async function examineServers(session: Session): Promise<Finding[]> {
  const findings = primariesOf(session).map(async (node) => {
    const where = node === session.redis ? '' : `${node.options.host}:${node.options.port}: `;
    return labelled(where, await examineNode(session, node));
  });
  return (await Promise.all(findings)).flat();
}
