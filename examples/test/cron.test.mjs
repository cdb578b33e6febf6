import { expect } from 'chai';
import { runExample } from './support/run-example.mjs';

describe('the cron example', () => {
  it('runs once per tick on three replicas whose clocks differ, unlike a lock alone', async () => {
    const [plain, held] = await runExample('cron');
    expect(plain).to.match(/lock alone: .*[23]/);
    expect(held).to.equal('Runs per tick with minHold: 1, 1, 1');
  });
});
