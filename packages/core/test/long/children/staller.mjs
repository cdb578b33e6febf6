// Takes a lock and spins on request, noting each change of `isValid`.
import { createClient } from '@leasehold/core';

const { address, name, options, spinFor } = JSON.parse(process.argv[2]);
const client = createClient({ redis: `${address.host}:${address.port}`, watchdogTimeout: 1_500 });
const hold = await client.getLock(name).lock(options);

await new Promise((resolve) => process.send(hold.owner, resolve));
const seen = [];
let lastValidAt;
for (const end = performance.now() + spinFor; performance.now() < end;) {
  const at = Date.now();
  const { isValid } = hold;
  if (isValid) lastValidAt = at;
  if (seen.at(-1) !== isValid) seen.push(isValid);
}
const release = await hold.release().then(
  () => 'released',
  (error) => error.code,
);
process.send({ seen, lastValidAt, release }, () => process.disconnect());
await client.close();
