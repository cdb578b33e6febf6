import { once } from 'node:events';
import { instrument } from '@leasehold/opentelemetry';
import { until } from '@leasehold/testkit';
import { AggregationTemporality } from '@opentelemetry/sdk-metrics';
import { expect } from 'chai';
import { useRedis } from '../../core/test/support/fixture.mjs';
import { createSdk } from './support/sdk.mjs';

const IDLE = {
  'hold.active': [0],
  'wait.active': [0],
  'hold.oldest_age': [0],
  'wait.oldest_age': [0],
};

describe('the gauges', () => {
  const t = useRedis();
  let sdk;
  beforeEach(() => {
    sdk = createSdk();
  });

  const measure = (client) =>
    instrument(client, { meterProvider: sdk.meterProvider, tracerProvider: false });

  /** Takes a lock that is never released, and has some calls wait for it. */
  async function hang(client, name, waiters) {
    const lock = client.getLock(t.name + name);
    await new Promise((started) => {
      lock.withLock(() => new Promise(started)).catch(() => {});
    });
    for (let count = 0; count < waiters; count++) lock.withLock(expect.fail).catch(() => {});
  }

  it('show a hung lock and its waiters in seconds, over all the clients of a meter', async () => {
    const [older, younger] = [t.client(), t.client()];
    for (const client of [younger, older, t.client()]) measure(client);
    expect(await sdk.gauges()).to.eql(IDLE);
    await hang(older, 'a', 2);
    await hang(younger, 'b', 3);
    await until(() => younger.stats().oldestWait > 100);

    const before = older.stats();
    const gauges = await sdk.gauges();
    const after = older.stats();
    expect(gauges).to.deep.include({ 'hold.active': [2], 'wait.active': [5] });
    for (const [gauge, age] of [
      ['hold.oldest_age', 'oldestHold'],
      ['wait.oldest_age', 'oldestWait'],
    ]) {
      expect(gauges[gauge][0], gauge).to.be.within(before[age] / 1000, after[age] / 1000);
    }
  });

  it('keep meters apart, and count a client once however often it is instrumented', async () => {
    const [client, other] = [t.client(), createSdk()];
    const [first] = [measure(client), measure(client)];
    instrument(t.client(), { meterProvider: other.meterProvider });
    await hang(client, 'a', 0);
    expect((await sdk.gauges())['hold.active']).to.eql([1]);
    first.disable();
    expect((await sdk.gauges())['hold.active']).to.eql([1]);
    expect(await other.gauges()).to.eql(IDLE);
  });

  it('leave out a client that is disabled or closed, and never stay at its last values', async () => {
    const [closed, disabled] = [t.client(), t.client()];
    const [first, second] = [measure(closed), measure(disabled)];
    await hang(closed, 'a', 1);
    await hang(disabled, 'b', 2);
    expect((await sdk.gauges())['wait.active']).to.eql([3]);
    await closed.close();
    expect(await sdk.gauges()).to.deep.include({ 'hold.active': [1], 'wait.active': [2] });
    first.disable();
    second.disable();
    expect([await sdk.gauges(), await sdk.gauges()]).to.eql([IDLE, IDLE]);
  });

  it('are observed no more once the last client is disabled, until there is another', async () => {
    // Such a reader gets only what has been observed since it last looked.
    sdk = createSdk({ aggregationTemporalitySelector: () => AggregationTemporality.DELTA });
    const client = t.client();
    await hang(client, 'a', 0);
    measure(client).disable();
    expect(await sdk.gauges()).to.eql({});
    const instrumentation = measure(client);
    expect((await sdk.gauges())['hold.active']).to.eql([1]);
    instrumentation.disable();
    expect([await sdk.gauges(), await sdk.gauges()]).to.eql([IDLE, {}]);
  });

  it('keep no closed client alive, and lose none of which only a lock is kept', async () => {
    const script = new URL('support/dropped-clients.mjs', import.meta.url);
    const child = t.fork(script, {}, { execArgv: ['--expose-gc'] });
    const [report] = await Promise.race([once(child, 'message'), once(child, 'exit')]);
    expect(report).to.eql({ afterClosing: {}, heldByBareLock: [1] });
  });
});
