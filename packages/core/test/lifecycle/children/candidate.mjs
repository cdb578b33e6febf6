// Runs the sample at the top of the page on elections, as it is written there.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient, LeaseholdError } from '@leasehold/core';
import { settingsFor } from '../support.mjs';

const { address, name } = JSON.parse(process.argv[2]);
const page = new URL('../../../../../docs/primitives/leader-election.md', import.meta.url);
const [, sample] = /```ts\n(.*?)```/s.exec(readFileSync(page, 'utf8'));

/** Winds down when the test says so, and then passes the abort on as Node's own functions do. */
async function relayOutbox(signal) {
  process.send('leading');
  await once(signal, 'abort');
  process.send('told');
  await once(process, 'message');
  await sleep(1, undefined, { signal });
}

// A lead that was left to run out would outlast the test.
const options = { redis: settingsFor(address), keyPrefix: name, watchdogTimeout: 600_000 };
const client = createClient(options);
Object.assign(globalThis, { client, LeaseholdError, relayOutbox });
// Nobody awaits this one.
void client.getLeaderElection('other').run(({ signal }) => once(signal, 'abort'));
await import(`data:text/javascript,${encodeURIComponent(sample.replace(/^declare .*/gm, ''))}`);
