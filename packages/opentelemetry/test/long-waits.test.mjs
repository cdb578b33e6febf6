import { hostname } from 'node:os';
import { instrument } from '@leasehold/opentelemetry';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import sinon from 'sinon';
import { take, untilOnRecord } from '../../core/test/long/support.mjs';
import { useRedis } from '../../core/test/support/fixture.mjs';
import { createSdk } from './support/sdk.mjs';

const blockerKeys = ({ attributes }) =>
  Object.keys(attributes).filter((key) => /^leasehold\.(holder|waiters)/.test(key));

describe('telemetry of long tasks', () => {
  const t = useRedis();
  let sdk, client, looks, instrumentation;

  function instrumented(options) {
    const each = t.client(options);
    const { tracerProvider, meterProvider } = sdk;
    return [each, instrument(each, { tracerProvider, meterProvider })];
  }

  beforeEach(() => {
    sdk = createSdk();
    [client, instrumentation] = instrumented();
    looks = sinon.spy(client, 'inspect');
  });

  function holdElsewhere(name, options) {
    const other = t.client();
    return take(other, other.getLock(name), options);
  }

  const waitFor = (name) => client.getLock(name).withLock(() => undefined);

  async function untilLooked(count) {
    await until(() => looks.callCount >= count);
    await Promise.allSettled(looks.returnValues);
  }

  it('puts a note on both spans as it is, and on no metric', async () => {
    const note = 'order 7\n\u001b[2J<b>';
    await client.getLock(t.name).withLock(() => undefined, { note });
    await waitFor(t.name);
    expect(
      sdk.spans().map(({ name, attributes }) => [name, attributes['leasehold.note']]),
    ).to.deep.equal([
      ['leasehold.wait', note],
      ['leasehold.hold', note],
      ['leasehold.wait', undefined],
      ['leasehold.hold', undefined],
    ]);
    expect(JSON.stringify(await sdk.points()))
      .to.include('leasehold.kind')
      .and.not.include('order 7');
  });

  it('says on a long wait who is in its way and how many wait, with one look per name', async () => {
    const [busy, other] = [`${t.name}busy`, `${t.name}other`];
    const holds = [await holdElsewhere(busy, { note: 'export 3' }), await holdElsewhere(other)];
    const { since } = await untilOnRecord(t.client(), busy);
    const waits = [busy, busy, busy, other].map(waitFor);
    await untilLooked(2);
    await Promise.all([...holds.map((hold) => hold.release()), ...waits]);

    expect(looks.args).to.deep.equal([[busy], [other]]);
    const spansOf = (name) =>
      sdk.spans('wait').filter(({ attributes }) => attributes['leasehold.name'] === name);
    expect(spansOf(busy)).to.have.length(3);
    for (const { attributes } of spansOf(busy)) {
      expect(attributes).to.include({
        'leasehold.holder.owner': holds[0].owner,
        'leasehold.holder.host': hostname(),
        'leasehold.holder.pid': process.pid,
        'leasehold.holder.since': since,
        'leasehold.holder.note': 'export 3',
        'leasehold.waiters': 3,
      });
    }
    expect(spansOf(other)[0].attributes)
      .to.include({ 'leasehold.holder.owner': holds[1].owner, 'leasehold.waiters': 1 })
      .and.not.have.property('leasehold.holder.note');
    expect(sdk.spans('hold').flatMap(blockerKeys)).to.deep.equal([]);
  });

  it('takes no look for a short wait, or once it is disabled', async () => {
    const [short, long] = [`${t.name}short`, `${t.name}long`];
    await Promise.all([holdElsewhere(short), holdElsewhere(long)]);
    expect(await client.getLock(short).tryLock(100)).to.equal(false);
    const ended = client.getLock(long).tryLock(2_500);
    await untilLooked(1);
    const later = client.getLock(short).tryLock(2_000);
    instrumentation.disable();
    await Promise.all([ended, later]);
    expect(looks.args).to.deep.equal([[long]]);
    expect(blockerKeys(sdk.spans('wait')[0])).to.deep.equal([]);
  });

  it('leaves a wait alone when Redis refuses the look', async () => {
    const hold = await holdElsewhere(t.name);
    const limited = await t.clientWithout('hkeys');
    instrument(limited, { tracerProvider: sdk.tracerProvider });
    looks = sinon.spy(limited, 'inspect');
    const waiting = limited.getLock(t.name).withLock(() => 'done');
    await untilLooked(1);
    await hold.release();
    expect(await waiting).to.equal('done');
    expect(sdk.spans('wait').map(blockerKeys)).to.deep.equal([[]]);
  });

  it("counts a deadlock once, and marks its victim's wait", async () => {
    const [rejecting] = instrumented({ onDeadlock: 'reject' });
    const [a, b] = ['a', 'b'].map((letter) => rejecting.getLock(t.name + letter));
    let holding = 0;
    const cross = (first, second) =>
      first.withLock(async () => {
        holding++;
        await until(() => holding === 2);
        await second.withLock(() => undefined);
      });
    expect(await sdk.points('deadlocks')).to.deep.equal([]);
    await Promise.allSettled([cross(a, b), cross(b, a)]);

    expect((await sdk.points('deadlocks')).map(({ value }) => value)).to.deep.equal([1]);
    const errors = sdk.spans('wait').flatMap(({ attributes }) => attributes['error.type'] ?? []);
    expect(errors).to.deep.equal(['DEADLOCK']);
  });
});
