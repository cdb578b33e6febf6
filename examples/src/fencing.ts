// A holder is paused past its lease. When it wakes and writes, the store refuses its old token.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { Redis } from 'ioredis';
import { reportFailure, runExample, Stage } from './support/stage.js';

// The store does the checking, in the same step as the write. In SQL: UPDATE … WHERE token <= ?
const FENCED_WRITE = `
  if tonumber(ARGV[1]) < tonumber(redis.call('hget', KEYS[1], 'token') or 0) then return 0 end
  redis.call('hset', KEYS[1], 'token', ARGV[1], 'author', ARGV[2])
  return 1`;

async function write(redis: Redis, token: number, author: string): Promise<string> {
  const accepted = await redis.eval(FENCED_WRITE, 1, 'document', token, author);
  return `The ${author} holder's write is ${accepted ? 'accepted' : 'refused'}`;
}

async function firstHolder(stage: Stage): Promise<void> {
  try {
    const token = await stage.client.getFencedLock('lock:document').lockAndGetToken(1000);
    process.send?.(token);
    await once(process, 'message');
    // Checking the hold first would not do: a pause can come between the check and the write.
    console.log(await write(stage.redis, token, 'first'));
  } finally {
    await stage.close();
  }
}

async function secondHolder({ client, redis, env }: Stage): Promise<void> {
  const first = fork(__filename, ['first'], { env });
  const exited = once(first, 'exit');
  try {
    const [oldToken] = (await Promise.race([once(first, 'message'), exited])) as [number];
    first.kill('SIGSTOP');
    console.log('The first holder is stopped');
    await client.getFencedLock('lock:document').withLock(async ({ token }) => {
      console.log(`The second holder's token is ${token > oldToken ? 'higher' : 'not higher'}`);
      console.log(await write(redis, token, 'second'));
    });
    first.kill('SIGCONT');
    first.send('carry on');
    await exited;
    console.log(`The document is by the ${await redis.hget('document', 'author')} holder`);
  } finally {
    first.kill('SIGKILL');
  }
}

if (process.argv[2] === 'first') firstHolder(Stage.fromParent()).catch(reportFailure);
else runExample(secondHolder);
