// Starts the Nest application in ../nestjs, sends it requests, and stops it in the middle of one.
import { once } from 'node:events';
import { until } from '@leasehold/testkit';
import { startService } from './support/service.js';
import { runExample } from './support/stage.js';

runExample(async (stage) => {
  const { url, child } = await startService(stage, 'nestjs/dist/main.js');
  const lock = stage.client.getLock('account:alice');

  async function request(method: string, path = ''): Promise<string> {
    const headers = { connection: 'close' };
    const response = await fetch(`${url}/accounts/alice${path}`, { method, headers });
    return `${response.status} ${await response.text()}`;
  }

  await Promise.all(Array.from({ length: 10 }, () => request('POST', '/deposits?amount=10')));
  console.log(`10 deposits of 10 at once, less a fee of 1 each: ${await request('GET')}`);

  const slowDeposit = request('POST', '/deposits?amount=10&clearingTime=2000');
  await until(() => lock.isLocked());
  const exited = once(child, 'exit');
  child.kill('SIGTERM');
  console.log(`A request that came too late: ${await request('GET')}`);
  console.log(`The request that held the lock at SIGTERM: ${await slowDeposit}`);

  await exited;
  console.log(
    `The service has exited, and the lock is ${(await lock.isLocked()) ? 'held' : 'free'}`,
  );
});
