import { hasRedisServer } from '@leasehold/testkit';
import { type Client, type ClientOptions, createClient } from 'leasehold';
import { onStage, onThrowawayStage, reportFailure, type Stage } from './stage.js';

/** The part of a stage that ioredis-mock can provide. */
export type DemoStage = Pick<Stage, 'client' | 'redis' | 'newClient'>;
type Demo = (stage: DemoStage) => Promise<void>;

async function onMock(demo: Demo): Promise<void> {
  const { default: RedisMock } = await import('ioredis-mock');
  const redis = new (RedisMock as unknown as new () => Stage['redis'])();
  const clients: Client[] = [];
  const newClient = (options?: ClientOptions): Client => {
    const client = createClient({ redis, ...options });
    clients.push(client);
    return client;
  };
  try {
    await demo({ redis, client: newClient(), newClient });
  } finally {
    await Promise.all(clients.map((client) => client.close()));
  }
}

async function onBestRedis(demo: Demo): Promise<void> {
  const announced = (source: string) => (stage: Stage) => {
    // The rest of the URL may hold a password.
    const { host } = new URL(stage.url);
    console.log(`Using ${source} at ${host}, with keys under ${stage.prefix}`);
    return demo(stage);
  };
  const url = process.env.REDIS_URL;
  if (url) return onStage(url, announced('REDIS_URL'));
  if (hasRedisServer()) return onThrowawayStage(announced('a throwaway redis-server'));
  console.log('Using ioredis-mock in this process: there is no REDIS_URL and no redis-server');
  return onMock(demo);
}

/** Runs `demo` on `REDIS_URL`, else a throwaway server, else ioredis-mock, and says which. */
export function runDemo(demo: Demo): void {
  onBestRedis(demo).catch(reportFailure);
}
