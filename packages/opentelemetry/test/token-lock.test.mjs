import { instrument } from '@leasehold/opentelemetry';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { useRedis } from '../../core/test/support/fixture.mjs';
import { createSdk } from './support/sdk.mjs';

describe('telemetry of a token lock', () => {
  const t = useRedis();
  let sdk, client;

  beforeEach(() => {
    sdk = createSdk();
    client = t.client({ keyPrefix: 'app:' });
    instrument(client, { tracerProvider: sdk.tracerProvider, meterProvider: sdk.meterProvider });
  });

  it('has the kind token for withLock, and nothing for a bare token', async () => {
    const lock = client.getTokenLock(t.name);
    const token = await lock.lock(60_000);
    expect((await sdk.gauges())['hold.active']).to.eql([0]);
    await lock.unlock(token);
    expect((await lock.withLock(() => sdk.gauges()))['hold.active']).to.eql([1]);

    const kindOf = ({ attributes }) => attributes['leasehold.kind'];
    expect(sdk.spans().map(kindOf)).to.eql(['token', 'token']);
    expect((await sdk.points()).map(kindOf)).to.eql(['token', 'token']);
  });

  it('does not blame a long wait for a key with no prefix on the lock of that name', async () => {
    const { owner } = await t.client({ keyPrefix: 'app:' }).getLock(t.name).lock();
    await t.redis.set(t.name, 'of another library', 'PX', 60_000);
    const looks = [];
    const inspect = client.inspect.bind(client);
    client.inspect = (name) => (looks[looks.length] = inspect(name));

    const controller = new AbortController();
    const waits = [client.getTokenLock(t.name, { prefix: false }), client.getLock(t.name)].map(
      (lock) => lock.withLock(expect.fail, { signal: controller.signal }),
    );
    await until(() => looks.length > 0);
    await Promise.all(looks);
    controller.abort();
    await Promise.allSettled(waits);

    const blamed = ({ attributes }) => [
      attributes['leasehold.kind'],
      attributes['leasehold.holder.owner'],
    ];
    expect(sdk.spans('wait').map(blamed)).to.have.deep.members([
      ['token', undefined],
      ['lock', owner],
    ]);
  });
});
