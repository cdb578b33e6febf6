import { expect } from 'chai';
import { runExample, spawnExample } from './support/run-example.mjs';

describe('the re-entry example', () => {
  it('re-enters in nested calls, and keeps other threads out', async () => {
    expect(await runExample('reentry')).to.deep.equal([
      'add(100) at depth 2',
      'add(-1) at depth 2',
      'add(5) at depth 1',
      'add(20) at depth 2',
      'add(-1) at depth 2',
      'Balance: 123',
      'add(50) at depth 2',
      'add(5) at depth 1',
      'Balance: 55',
    ]);
  });

  it('starts a server of its own without REDIS_URL', async () => {
    const { code, stdout } = await spawnExample('reentry');
    expect(code).to.equal(0);
    expect(stdout).to.include('Balance: 123');
  });
});
