import { expect } from 'chai';
import { runExample } from './support/run-example.mjs';

describe('the NestJS example', () => {
  it('injects the client, re-enters in nested calls, and drains on SIGTERM', async () => {
    expect(await runExample('nestjs')).to.deep.equal([
      '10 deposits of 10 at once, less a fee of 1 each: 200 {"balance":90}',
      'A request that came too late: 503 {"code":"CLIENT_CLOSED"}',
      'The request that held the lock at SIGTERM: 201 {"balance":99}',
      'The service has exited, and the lock is free',
    ]);
  });
});
