import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { LeaseholdError } from '@leasehold/core';
import { instrument } from '@leasehold/opentelemetry';
import { context, metrics, propagation, SpanStatusCode, trace } from '@opentelemetry/api';
import { expect } from 'chai';
import { failsWith, useRedis } from '../../core/test/support/fixture.mjs';
import { createSdk } from './support/sdk.mjs';

const outcome = ({ attributes }) => [attributes['leasehold.outcome'], attributes['error.type']];

describe('instrument', () => {
  const t = useRedis();
  let sdk, client, lock;

  beforeEach(() => {
    sdk = createSdk();
    sdk.tracerProvider.register();
    metrics.setGlobalMeterProvider(sdk.meterProvider);
    client = t.client();
    lock = client.getLock(t.name);
  });
  afterEach(() => {
    for (const api of [trace, metrics, context, propagation]) api.disable();
  });

  it("parents each wait and hold to its caller's span, through hand-overs", async () => {
    instrument(client);
    const request = () =>
      trace.getTracer('test').startActiveSpan('request', async (span) => {
        const owner = await lock.withLock((hold) => sleep(1, hold.owner));
        span.end();
        return [span.spanContext().spanId, owner];
      });
    const requests = await Promise.all([request(), request(), request()]);

    const parent = (span) => span.parentSpanContext.spanId;
    expect(sdk.spans('wait').map(parent)).to.have.members(requests.map(([id]) => id));
    expect(
      sdk.spans('hold').map((span) => [parent(span), span.attributes['leasehold.owner']]),
    ).to.have.deep.members(requests);
    expect(sdk.spans('wait')[0].attributes).to.deep.equal({
      'leasehold.name': t.name,
      'leasehold.kind': 'lock',
      'leasehold.outcome': 'acquired',
    });
  });

  it("tells a single flight's run from a shared result, which is no error", async () => {
    instrument(client);
    const flight = client.getSingleFlight(t.name);
    await Promise.all([1, 2].map((value) => flight.run(() => value, { keep: 60_000 })));
    expect(sdk.spans('wait').map(outcome)).to.eql([
      ['acquired', undefined],
      ['shared', undefined],
    ]);
    expect(sdk.spans('hold').map(outcome)).to.eql([['released', undefined]]);
    expect(sdk.spans().map(({ status }) => status.code)).to.not.include(SpanStatusCode.ERROR);
    expect((await sdk.points('wait.duration')).map(({ attributes }) => attributes)).to.deep.include(
      {
        'leasehold.kind': 'flight',
        'leasehold.outcome': 'shared',
      },
    );
  });

  it('keeps the hold span open until the outermost release', async () => {
    instrument(client);
    await lock.lock();
    await lock.withLock(() => {});
    expect(sdk.spans().map(({ name }) => name)).to.deep.equal(['leasehold.wait']);
    await lock.unlock();
    expect(sdk.spans('hold').map(outcome)).to.deep.equal([['released', undefined]]);
  });

  it('measures waits and holds in seconds, without the name as a label', async () => {
    instrument(client);
    const start = performance.now();
    await Promise.all([lock.withLock(() => sleep(100)), lock.withLock(() => {})]);
    const elapsed = (performance.now() - start) / 1000;

    for (const [name, ended] of [
      ['wait.duration', 'acquired'],
      ['hold.duration', 'released'],
    ]) {
      const [{ attributes, value }, ...others] = await sdk.points(name);
      expect(others).to.deep.equal([]);
      expect(attributes).to.deep.equal({ 'leasehold.kind': 'lock', 'leasehold.outcome': ended });
      expect(value.count).to.equal(2);
      expect(value.max).to.be.within(0.09, elapsed);
    }
  });

  it('tells a busy lock from a failed wait', async () => {
    instrument(client);
    await t.client().getLock(t.name).lock();
    await lock.tryLock(20);
    await lock.lock({ signal: AbortSignal.timeout(500) }).catch(() => {});
    const controller = new AbortController();
    const waiting = lock.lock({ signal: controller.signal });
    controller.abort('order 1234 was cancelled');
    await waiting.catch(() => {});
    await t.redis.set('data', 'of the application');
    await failsWith('KEY_CONFLICT', client.getLock('data').tryLock());

    const expected = [
      ['busy', undefined],
      ['failed', 'TimeoutError'],
      ['failed', '_OTHER'],
      ['failed', 'KEY_CONFLICT'],
    ];
    expect(sdk.spans().map(outcome)).to.deep.equal(expected);
    expect((await sdk.points()).map(outcome)).to.have.deep.members(expected);
    const { UNSET, ERROR } = SpanStatusCode;
    expect(sdk.spans().map(({ status }) => status.code)).to.eql([UNSET, ERROR, ERROR, ERROR]);
  });

  it('takes a skipped tryWithLock for busy, and one waiter too many for a failure', async () => {
    instrument(client);
    await t.client().getLock(t.name).lock();
    expect(await lock.tryWithLock(expect.fail)).to.eql({ ran: false });
    lock.withLock(expect.fail).catch(() => {});
    await failsWith('TOO_MANY_WAITERS', lock.withLock(expect.fail, { maxWaiters: 1 }));

    const expected = [
      ['busy', undefined],
      ['failed', 'TOO_MANY_WAITERS'],
    ];
    expect(sdk.spans().map(outcome)).to.deep.equal(expected);
    expect((await sdk.points()).map(outcome)).to.have.deep.members(expected);
    const { UNSET, ERROR } = SpanStatusCode;
    expect(sdk.spans().map(({ status }) => status.code)).to.eql([UNSET, ERROR]);
    expect((await sdk.gauges())['wait.active']).to.eql([1]);
  });

  for (const metricAttributes of [undefined, () => ({ family: 'order' })]) {
    const labels = metricAttributes ? "the user's labels" : 'its own labels';
    it(`has a series at 0 before the first loss raises it, with ${labels}`, async () => {
      const losses = async () =>
        (await sdk.collect()).find(({ descriptor }) => descriptor.name === 'leasehold.hold.losses')
          .dataPoints;
      const seriesOf = (points) => points.map(({ attributes }) => attributes);
      instrument(client, { metricAttributes });
      const { signal } = await lock.lock();
      const before = await losses();
      expect(before.filter(({ value }) => value !== 0)).to.eql([]);
      await Promise.all([once(signal, 'abort'), t.client().getLock(t.name).forceUnlock()]);

      const after = await losses();
      expect(seriesOf(after)).to.eql(seriesOf(before));
      expect(seriesOf(after.filter(({ value }) => value === 1))).to.eql([
        { ...metricAttributes?.(), 'leasehold.kind': 'lock' },
      ]);
    });
  }

  it('records failed renewals, and the loss that they lead to', async () => {
    const { client: faulty, proxy } = await t.faultyClient({ watchdogTimeout: 1_500 });
    instrument(faulty);
    const hold = await faulty.getLock(t.name).lock();
    await proxy.stop();
    await once(hold.signal, 'abort');
    await failsWith('LOCK_LOST', hold.release());

    const [span, ...others] = sdk.spans('hold');
    expect(others).to.deep.equal([]);
    expect(outcome(span)).to.deep.equal(['lost', 'LOCK_LOST']);
    expect(span.status).to.eql({ code: SpanStatusCode.ERROR, message: hold.signal.reason.message });
    expect(span.events[0].name).to.equal('leasehold.renewal_failed');

    const [failures] = await sdk.points('renewal.failures');
    expect(failures.value).to.equal(span.events.length);
    expect(failures.attributes['error.type']).to.equal('REDIS_UNAVAILABLE');
    expect((await sdk.points('hold.losses')).map(({ value }) => value)).to.deep.equal([1]);
    expect((await sdk.points('hold.duration')).map(outcome)).to.eql([['lost', 'LOCK_LOST']]);
  });

  it('marks a release that Redis did not confirm', async () => {
    const { client: faulty, proxy } = await t.faultyClient({ responseTimeout: 1_000 });
    instrument(faulty);
    const hold = await faulty.getLock(t.name).lock();
    await proxy.stop();
    await failsWith('REDIS_UNAVAILABLE', hold.release());
    expect(sdk.spans('hold').map(outcome)).to.deep.equal([['released', 'REDIS_UNAVAILABLE']]);
  });

  it('leaves no span open when the client closes', async () => {
    instrument(client);
    await lock.lock();
    const waiting = client.thread(() => failsWith('CLIENT_CLOSED', lock.lock()));
    await Promise.all([client.close(), waiting]);
    expect(sdk.spans().map(outcome)).to.deep.equal([
      ['acquired', undefined],
      ['failed', 'CLIENT_CLOSED'],
      ['lost', 'LOCK_LOST'],
    ]);
  });

  it('adds the labels that the user asks for', async () => {
    instrument(client, { metricAttributes: ({ name }) => ({ family: name.split(':')[0] }) });
    await client.getLock('order:42').withLock(() => {});
    const families = (await sdk.points()).map(({ attributes }) => attributes.family);
    expect(families).to.deep.equal(['order', 'order']);
  });

  it('harms neither the lock nor its spans when the labelling throws', async () => {
    const errors = [];
    client.on('error', (error) => errors.push(error.message));
    instrument(client, { metricAttributes: () => expect.fail('no labels') });
    expect(await lock.withLock(() => 'done')).to.equal('done');
    expect(sdk.spans()).to.have.length(2);
    expect(errors).to.deep.equal(['no labels', 'no labels']);
  });

  it('uses the providers that it is given, and none for false', async () => {
    const own = createSdk();
    instrument(client, { tracerProvider: own.tracerProvider, meterProvider: false });
    instrument(client, { tracerProvider: false, meterProvider: own.meterProvider });
    await lock.withLock(() => {});
    expect([own.spans().length, (await own.points()).length]).to.deep.equal([2, 2]);
    expect([sdk.spans(), await sdk.points()]).to.deep.equal([[], []]);
  });

  it('counts a hold that began before it, and gives it no span', async () => {
    await lock.lock();
    instrument(client);
    await lock.unlock();
    expect(sdk.spans()).to.deep.equal([]);
    expect((await sdk.points()).map(outcome)).to.deep.equal([['released', undefined]]);
  });

  it('ends open spans and records nothing more once disabled', async () => {
    const instrumentation = instrument(client);
    await lock.lock();
    instrumentation.disable();
    instrumentation.disable();
    await lock.unlock();
    await lock.withLock(() => {});
    expect(sdk.spans().map((span) => outcome(span)[0])).to.deep.equal(['acquired', 'unknown']);
    expect((await sdk.points()).map(({ value }) => value.count)).to.deep.equal([1]);
  });

  it('refuses bad arguments by name', () => {
    for (const [args, blamed] of [
      [[t.redis], 'client'],
      [[client, null], 'options'],
      [[client, { names: true }], 'names'],
      [[client, { tracerProvider: sdk.meterProvider }], 'tracerProvider'],
      [[client, { meterProvider: true }], 'meterProvider'],
      [[client, { metricAttributes: {} }], 'metricAttributes'],
    ]) {
      expect(() => instrument(...args))
        .to.throw(LeaseholdError, blamed)
        .with.property('code', 'INVALID_ARGUMENT');
    }
  });
});
