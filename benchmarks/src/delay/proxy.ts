// A process that relays TCP on loopback and holds back everything the server sends.
// Arguments: host, port, delay. One delay of a whole round trip costs half the wake-ups of two.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { listen } from '@leasehold/testkit';
import { now } from '../clock.js';

/** What the proxy has done since it started. Times are milliseconds. */
export interface ProxyTotals {
  readonly deliveries: number;
  readonly heldFor: number;
  readonly cpu: number;
  readonly at: number;
}

const [host, port] = process.argv.slice(2);
const delay = Number(process.argv[4]);
const alarm = new Worker(join(__dirname, 'alarm.js'));
// All wait equally long, so the first is always the next. The alarm is set while there is one.
const held: { since: number; deliver: () => void }[] = [];
let deliveries = 0;
let heldFor = 0;

function hold(deliver: () => void): void {
  const since = now();
  if (held.push({ since, deliver }) === 1) alarm.postMessage(since + delay);
}

alarm.on('message', () => {
  for (let next = held[0]; next; next = held[0]) {
    const waited = now() - next.since;
    if (waited < delay) return alarm.postMessage(next.since + delay);
    held.shift();
    deliveries++;
    heldFor += waited;
    next.deliver();
  }
});

const proxy = createServer({ noDelay: true }, (client) => {
  const server = connect({ host, port: Number(port), noDelay: true });
  client.pipe(server);
  client.on('error', () => undefined).on('close', () => server.destroy());
  server
    .on('data', (chunk) => hold(() => client.write(chunk)))
    .on('error', () => undefined)
    .on('close', () => hold(() => client.end()));
});

process.on('message', () => {
  const { user, system } = process.cpuUsage();
  const totals: ProxyTotals = { deliveries, heldFor, cpu: (user + system) / 1_000, at: now() };
  process.send?.(totals);
});
process.on('disconnect', () => process.exit());
void Promise.all([listen(proxy), once(alarm, 'online')]).then(([own]) => process.send?.(own));
