import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { runExample, spawnExample } from './support/run-example.mjs';

/** Gives the values that a page of metrics has for a name, one for each set of labels. */
async function scrape(url) {
  const samples = [...(await (await fetch(url)).text()).matchAll(/^(\w+)(?:\{.*\})? (\S+)$/gm)];
  return (metric) =>
    samples.filter(([, name]) => name === metric).map(([, , value]) => Number(value));
}

describe('the Prometheus example', () => {
  it('serves every metric that its alerts name, and shows a hung lock growing older', async () => {
    const rules = readFileSync(new URL('../prometheus/alerts.yml', import.meta.url), 'utf8');
    const metrics = [...new Set(rules.match(/\bleasehold_\w+/g))];
    expect(rules.match(/- alert: /g)).to.have.length(3);
    expect(metrics).to.have.length(4);

    const running = spawnExample('prometheus', { PORT: '0' });
    try {
      const [output] = await Promise.race([
        once(running.child.stdout, 'data'),
        running.then(({ stderr }) => [stderr]),
      ]);
      const [url] = /http:\/\/127\.0\.0\.1:\d+\/metrics/.exec(output) ?? expect.fail(output);
      const valuesOf = await scrape(url);
      for (const metric of metrics) expect(valuesOf(metric), metric).to.not.eql([]);
      expect(valuesOf('leasehold_hold_losses_total').filter(Boolean)).to.eql([1]);
      expect(valuesOf('leasehold_hold_active')).to.eql([1]);
      expect(valuesOf('leasehold_wait_active')).to.eql([19]);
      for (const age of ['leasehold_hold_oldest_age', 'leasehold_wait_oldest_age'])
        await until(async () => (await scrape(url))(age)[0] > valuesOf(age)[0]);
    } finally {
      running.child.kill('SIGTERM');
    }
    expect(await running).to.include({ code: 0, stderr: '' });
  });

  it('prints those metrics and ends, if it is given no port', async () => {
    const [, ...lines] = await runExample('prometheus');
    expect(lines.map((line) => line.replace(/_age [\d.]+$/, '_age …'))).to.have.members([
      'leasehold_hold_losses_total{leasehold_kind="lock"} 1',
      'leasehold_hold_active 1',
      'leasehold_wait_active 19',
      'leasehold_hold_oldest_age …',
      'leasehold_wait_oldest_age …',
    ]);
  });
});
