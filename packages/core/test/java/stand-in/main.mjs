// Plays Redisson with raw commands, in a process of its own. It has the verbs of jvm/Party.java.
import { randomUUID } from 'node:crypto';
import { createInterface } from 'node:readline';
import { contend } from '../section.mjs';
import { redis } from './connection.mjs';
import { latch, permits, semaphore } from './counters.mjs';
import { fair, fenced, lock, multi, read, spin, write } from './locks.mjs';

const KINDS = { lock, fenced, fair, spin, read, write, multi, semaphore, permits, latch };
const clientId = randomUUID();
const threads = [];

async function run(thread, verb, kind, name, ...args) {
  if (!threads.includes(thread)) threads.push(thread);
  const object = KINDS[kind](name, `${clientId}:${threads.indexOf(thread) + 1}`);
  if (verb !== 'contend') return object[verb](...args);
  const take = () => object.take().then((value) => () => object.give(value));
  return contend(redis, take, name, ...args.map(Number));
}

createInterface({ input: process.stdin })
  .on('line', (line) => {
    const [id, ...words] = line.split(' ');
    run(...words).then(
      (value) => console.log(`${id} ok ${value}`),
      (error) => console.log(`${id} error ${error}`),
    );
  })
  .on('close', () => process.exit());
