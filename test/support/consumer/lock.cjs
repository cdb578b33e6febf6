const { createClient } = require('leasehold');

async function main() {
  const client = createClient({ redis: process.argv[2] });
  const lock = client.getLock('required');
  const depth = await lock.withLock(() => lock.getHoldCount());
  console.log(`${depth} ${await lock.isLocked()}`);
  await client.close();
}

main();
