import { RedisUnderTest } from './redis-under-test.js';
import { FAR_DELAY, type Scenario } from './scenarios/scenario.js';

const OWN_SERVERS = {
  cluster: () => RedisUnderTest.startCluster(),
  'slow log': () => RedisUnderTest.startWithSlowLog(),
  replica: () => RedisUnderTest.startWithReplica(),
};

/** Gives each scenario the Redis that it runs on. */
export class Sites {
  // Kept to the end, since spare processes stay connected to it.
  private far: RedisUnderTest | undefined;

  constructor(readonly main: RedisUnderTest) {}

  async use<T>({ site }: Scenario, run: (redis: RedisUnderTest) => Promise<T>): Promise<T> {
    if (site === undefined) return run(this.main);
    if (site === 'far') {
      // With `--rtt`, the main one is far already.
      if (this.main.delay) return run(this.main);
      return run((this.far ??= await this.main.behindDelay(FAR_DELAY)));
    }
    const redis = await OWN_SERVERS[site]();
    return run(redis).finally(() => redis.stop());
  }

  async stop(): Promise<void> {
    try {
      await this.far?.deleteOwnKeys();
      await this.main.deleteOwnKeys();
    } finally {
      await this.far?.stop();
      await this.main.stop();
    }
  }
}
