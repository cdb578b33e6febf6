import { expect } from 'chai';
import { runExample } from './support/run-example.mjs';

describe('the worker pool example', () => {
  it('runs every job, several at a time but never over the limit', async () => {
    const [done, most, free] = await runExample('worker-pool');
    expect(done).to.equal('24 jobs done by 3 services');
    expect(most).to.match(/^Most at once: [2-4], of 4 allowed$/);
    expect(free).to.equal('Permits free: 4');
  });
});
