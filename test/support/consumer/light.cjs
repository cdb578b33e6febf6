// Says which of the heavy parts have been loaded after each way of using the package.
const { createClient } = require('leasehold');

const [url, nodeRedis] = process.argv.slice(2);
const loaded = () =>
  ['ioredis', 'worker-source'].filter((part) =>
    Object.keys(require.cache).some((path) => path.includes(part)),
  );

async function use(options) {
  const client = createClient(options);
  await client.getLock('light').withLock(() => undefined);
  await client.close();
  return loaded();
}

async function main() {
  const imported = loaded();
  const redis = await require(nodeRedis).createClient({ url }).connect();
  const withNoWorker = await use({ redis, maxStall: 0 });
  const withNodeRedis = await use({ redis });
  const withUrl = await use({ redis: url });
  redis.destroy();
  console.log(JSON.stringify({ imported, withNoWorker, withNodeRedis, withUrl }));
}

main();
