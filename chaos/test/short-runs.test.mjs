import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { check } from '../dist/checker/check.js';
import { summarize } from '../dist/report.js';
import { run } from '../dist/run.js';
import { faultKindsOf } from '../dist/schedule.js';
import { namesOf, PRIMITIVES } from '../dist/settings.js';
import { QUIET } from './support/planted-run.mjs';

const FENCED = ['fenced', 'fair', 'spin', 'multi', 'ticket', 'deadlock', 'stall', 'election'];
const HELD = PRIMITIVES.filter((primitive) => !['semaphore', 'latch'].includes(primitive));

/** A seed fixes the faults but not the races, so a violation may be hard to meet again. */
function saved(history) {
  const file = join(mkdtempSync(join(tmpdir(), 'leasehold-chaos-')), 'history.json');
  writeFileSync(file, JSON.stringify(history));
  return file;
}

/** Twelve seconds of chaos over every primitive, which must meet every fault and break nothing. */
function itSurvivesChaos(topology, seed) {
  it(`finds no violation on ${topology}, with seed ${seed}`, async function () {
    this.timeout(120_000);
    const settings = {
      topology,
      driver: 'ioredis',
      clockSteps: process.platform === 'linux',
      primitive: 'all',
      duration: 12_000,
      calm: 0,
      workers: 3,
    };
    // The others have so many faults that few holds fit in between.
    const isEnough = ({ tickets }) => topology !== 'single' || tickets.length > 0;
    const history = await run({ ...settings, seed, replicas: 'auto' }, isEnough);
    const verdict = check(history);
    const summary = summarize(history, verdict);
    if (verdict.violations.length > 0)
      expect.fail(`${summary}\nThe history is in ${saved(history)}`);

    const distinct = (records, field) => [...new Set(records.map((record) => record[field]))];
    expect(distinct(history.faults, 'kind'), summary).to.have.members(faultKindsOf(settings));
    expect(distinct(history.holds, 'name'), summary).to.have.members(HELD.flatMap(namesOf));
    // Without these, the checks of fencing and of notice would have had nothing to judge.
    const fenced = history.writes.filter(({ token }) => token > 0);
    expect(distinct(fenced, 'name')).to.have.members(FENCED.flatMap(namesOf));
    expect(history.holds.some(({ renewedAt }) => renewedAt > 0)).to.equal(true);
  });
}

describe('a short chaos run', () => {
  itSurvivesChaos('single', 1);
  itSurvivesChaos('sentinel', 2);
  itSurvivesChaos('cluster', 3);

  it('finds no violation behind a sharded address, with node-redis', async () => {
    const setUp = { topology: 'sharded', driver: 'node-redis', primitive: 'fenced', workers: 2 };
    const history = await run({ ...QUIET, ...setUp, duration: 2_000, calm: 0 });
    const verdict = check(history);
    expect(verdict.violations, summarize(history, verdict)).to.deep.equal([]);
    expect(history.faults.map(({ kind }) => kind)).to.include('restart');
  });
});
