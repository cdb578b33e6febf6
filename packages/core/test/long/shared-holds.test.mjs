// The shared memory between the main thread and the watchdog's worker, with both sides played here.
import { expect } from 'chai';
import { HoldTable } from '../../dist/lease/worker/hold-table.js';
import { hasHolds, Segment } from '../../dist/lease/worker/slot.js';

describe('holds in shared memory', () => {
  let time, table;
  const shared = { monotonic: () => time, wall: () => time + 1e12 };
  const times = { limit: Infinity, renewAt: 10_000.5, startedAt: 7 };

  function add(owner, { args = [owner, 30_000], keys = ['key'], note, kind = 'lock' } = {}) {
    const lease = { ...times, owner, note, primitive: { kind } };
    return table.add(lease, { script: { id: 3 }, action: 'renew', keys, args }, 250);
  }
  const slotsInUse = () =>
    table.segments
      .flatMap((memory) => new Segment(memory, shared).slots())
      .filter(({ generation }) => generation !== 0);
  const adoptAll = () => slotsInUse().map((slot) => slot.adopt(slot.generation));

  beforeEach(() => {
    time = 1_000;
    table = new HoldTable({ leaseNow: () => time + 500 }, shared, () => undefined);
  });

  it('reads back every text whole, at each size around those of the slots', () => {
    const lengths = [
      ...Array.from({ length: 600 }, (_, length) => length),
      65_535,
      65_536,
      200_000,
    ];
    const keyOf = (length) => 'é\ud83d\0k'.repeat(length).slice(0, length);
    for (const length of lengths) {
      add(`c:${length}`, {
        keys: [keyOf(length), { toString: () => 'lazy' }],
        args: ['a b', 5],
        note: 'n',
      });
    }
    const holds = new Map(adoptAll().map((hold) => [hold.owner, hold]));
    for (const length of lengths) {
      const owner = `c:${length}`;
      const renewal = {
        script: 3,
        action: 'renew',
        keys: [keyOf(length), 'lazy'],
        args: ['a b', '5'],
      };
      expect(holds.get(owner)).to.eql({ ...times, ...renewal, maxStall: 250, owner, note: 'n' });
    }
  });

  it('gives an owner to put on record for a lock, and the first id for permits', () => {
    add('c:1');
    add('a'.repeat(32) + 'b'.repeat(32), { kind: 'permit', note: 'n' });
    expect(adoptAll().map(({ owner, note }) => owner + note)).to.have.members([
      'c:1',
      `${'a'.repeat(32)}n`,
    ]);
  });

  it("never takes the worker's word on one hold for the next in its slot", () => {
    const first = add('c:1');
    const [slot] = slotsInUse();
    const { generation } = slot;
    slot.adopt(generation);
    const stamp = slot.stamp.moment();
    time += 40;
    stamp();
    expect([first.renewedAt, first.isGone]).to.eql([1_500, false]);
    first.end();
    expect(table.segments.some(hasHolds)).to.equal(false);

    const second = add('c:2');
    expect(slot.generation).not.to.be.oneOf([0, generation]);
    stamp();
    slot.markGone();
    expect([second.renewedAt, second.isGone]).to.eql([-Infinity, false]);
    expect(slot.adopt(generation)).to.equal(undefined);
    expect(slot.adopt(slot.generation).owner).to.equal('c:2');
    expect([second.renewedAt, second.isGone]).to.eql([-Infinity, false]);
  });

  it('keeps what a worker did for a hold when the next adopts it', () => {
    const cover = add('c:1');
    adoptAll();
    slotsInUse()[0].stamp.moment()();
    adoptAll();
    expect(cover.renewedAt).to.equal(1_500);
  });
});
