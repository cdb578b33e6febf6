import { randomUUID } from 'node:crypto';
import { EXIT, exitCodeOfSignal } from '../failure.js';
import { printJson, printTable } from '../output.js';
import type { Session } from '../session.js';
import { judgeDelivery } from './delivery.js';
import { judgeEndpoint } from './endpoint.js';
import { EXERCISES, expectThat, type Trial } from './exercises.js';
import { examine, type Finding, ok, risk, type Verdict } from './finding.js';
import { examineServers, primariesOf } from './servers.js';

const LEASE_IN_TIMEOUTS = 10;

async function judgeInspection(session: Session, { holder, name }: Trial): Promise<Verdict> {
  const { waiters } = await holder.inspect(name);
  expectThat(!session.isProxy, 'Through a proxy there is no list, and no count of waiters.');
  expectThat(waiters.subscribers !== null, 'Waiters cannot be counted without PUBSUB.');
  for (const node of primariesOf(session)) {
    await session.answerTo(node.scan(0));
    await session.answerTo(node.client('LIST'));
  }
  return ok('Locks, their hosts and their waiters can be seen.');
}

async function examinePrimitives(session: Session, stem: string): Promise<Finding[]> {
  const { timeout } = session.options;
  const [holder, rival] = [session.createClient(), session.createClient()];
  const lease = Math.max(timeout, 1_000) * LEASE_IN_TIMEOUTS;
  const names: string[] = [];
  const newTrial = (): Trial => {
    const name = `${stem}-${names.length}`;
    names.push(name);
    return { holder, rival, name, lease };
  };

  // Run this first and alone, so that its timing is accurate and the others find the subscriber
  // connected.
  const delivery = await examine('pub/sub', async () =>
    session.isProxy
      ? risk('None through a proxy. A waiter looks again within 128 ms.')
      : judgeDelivery(newTrial(), timeout),
  );
  const exercises = Object.entries(EXERCISES).map(([check, exercise]) =>
    examine(check, () => exercise(newTrial()).then(() => ok('Works.'))),
  );
  const findings = [delivery, ...(await Promise.all(exercises))];
  findings.push(await examine('inspection', () => judgeInspection(session, newTrial()), risk));

  await Promise.all([holder.close(), rival.close()]);
  const wentWrong = findings.some(({ status }) => status === 'fail');
  const cleanUp = async (): Promise<Verdict> => {
    for (const name of names) await session.answerTo(session.redis.del(session.prefix + name));
    expectThat(!wentWrong || !session.isProxy, 'A proxy cannot be searched.');
    if (wentWrong) await sweep(session, stem);
    return ok('The keys of these trials are gone.');
  };
  const unswept = (why: string): Verdict => risk(`Keys that contain ${stem} may be left. ${why}`);
  return [...findings, await examine('clean-up', cleanUp, unswept)];
}

/** Finds the companion keys of a trial that broke off. It reads the whole keyspace. */
async function sweep(session: Session, stem: string): Promise<void> {
  for (const node of primariesOf(session)) {
    let cursor = '0';
    do {
      const page = await session.answerTo(node.scan(cursor, 'MATCH', `*${stem}*`, 'COUNT', 1_000));
      for (const key of page[1]) await session.answerTo(node.del(key));
      cursor = page[0];
    } while (cursor !== '0');
  }
}

export async function doctor(session: Session): Promise<number> {
  const stem = `leasehold-doctor-${randomUUID()}`;
  const findings = [
    { check: 'endpoint', ...judgeEndpoint(session) },
    ...(await examineServers(session)),
  ];
  // Semaphores and latches have no TTL, so the first signal waits for the clean-up.
  let interruption: NodeJS.Signals | undefined;
  for (const signal of ['SIGINT', 'SIGTERM'] as const)
    process.once(signal, () => (interruption = signal));
  // Check the right to delete first, so that nothing is written that cannot be removed.
  const canDelete = await examine('writing', async () => {
    await session.answerTo(session.redis.del(session.prefix + stem));
    return ok('Works.');
  });
  if (canDelete.status === 'ok') findings.push(...(await examinePrimitives(session, stem)));
  else findings.push({ ...canDelete, message: `${canDelete.message} No primitive was tried.` });
  if (interruption) return exitCodeOfSignal(interruption);

  const healthy = findings.every(({ status }) => status !== 'fail');
  if (session.options.json) printJson({ healthy, findings });
  else printTable(findings.map(({ status, check, message }) => [status, check, message]));
  return healthy ? EXIT.ok : EXIT.unhealthy;
}
