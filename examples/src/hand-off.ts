// An HTTP request takes a lock and passes it to a BullMQ job, so that nobody gets in while the job
// is queued. The job's side, another process, is in hand-off-worker.ts.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Queue, QueueEvents } from 'bullmq';
import type { ShippingJob } from './hand-off-worker.js';
import { runExample } from './support/stage.js';

// How long a job may sit in the queue. After that the lock is free, and the job is refused.
const QUEUE_TIME = 60_000;

runExample(async (stage) => {
  const where = { connection: { url: stage.url }, prefix: `${stage.prefix}bull` };
  const queue = new Queue<ShippingJob>('shipping', where);
  const events = new QueueEvents('shipping', { ...where, lastEventId: '0' });
  stage.beforeClosing(() => queue.close());
  stage.beforeClosing(() => events.close());

  async function ship(order: string): Promise<string> {
    return stage.client.getLock(`order:${order}`).withLock(
      async (hold) => {
        await stage.redis.rpush('steps', 'paid');
        const ticket = await hold.handOff(QUEUE_TIME);
        // Should this fail, the lock stays taken until the ticket runs out.
        const job = await queue.add('ship', { order, ticket }, { attempts: 3 });
        return job.id as string;
      },
      { wait: 5_000, note: `POST /ship?order=${order}` },
    );
  }

  const server = createServer((request, response) => {
    const order = new URL(request.url ?? '/', 'http://localhost').searchParams.get('order');
    if (!order) return void response.writeHead(400).end();
    ship(order).then(
      (jobId) => response.writeHead(202).end(jobId),
      (error) => response.writeHead(500).end(String(error)),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  stage.beforeClosing(async () => {
    server.close().closeAllConnections();
    await once(server, 'close');
  });

  const { port } = server.address() as AddressInfo;
  const response = await fetch(`http://127.0.0.1:${port}/ship?order=7`, { method: 'POST' });
  const answer = await response.text();
  const job = response.ok && (await queue.getJob(answer));
  if (!job) throw new Error(`The server said ${response.status} ${answer}`);
  console.log(`The request is answered with ${response.status}, and its job is queued`);

  const rival = stage.newClient().getLock('order:7');
  console.log(`A rival tries the lock, and is ${(await rival.tryLock()) ? 'let in' : 'kept out'}`);
  // From here on it waits, so it would slip into any gap between the request and the job.
  const cancelled = rival.withLock(() => stage.redis.rpush('steps', 'rival'));

  const worker = fork(join(__dirname, 'hand-off-worker.js'), { env: stage.env });
  const exited = once(worker, 'exit');
  stage.beforeClosing(async () => {
    if (worker.connected) worker.disconnect();
    await exited;
  });
  const workerEnded = exited.then(() => Promise.reject(new Error('The worker ended early.')));
  await Promise.race([Promise.all([job.waitUntilFinished(events), cancelled]), workerEnded]);

  // Queues deliver at least once.
  const copy = await queue.add('ship', job.data, { attempts: 3 });
  const outcome = copy.waitUntilFinished(events).then(
    () => 'done',
    (error: Error) => `refused with ${error.message}`,
  );
  console.log(`The job is delivered again, and is ${await Promise.race([outcome, workerEnded])}`);
  console.log(`Attempts made: ${(await queue.getJob(copy.id as string))?.attemptsMade} of 3`);
  console.log(`Under the lock: ${(await stage.redis.lrange('steps', 0, -1)).join(', ')}`);
});
