import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import { useRedis } from '../support/fixture.mjs';
import { RUN_TIMEOUT, runTool } from './support/run-tool.mjs';

const folder = fileURLToPath(new URL('fake-timers', import.meta.url));
const urlOf = ({ host, port }) => `redis://${host}:${port}`;

describe('under fake timers, on ioredis-mock and on a server', () => {
  const fixture = useRedis();

  async function brokenBy(fault) {
    const { address, proxy } = await fixture.deployment.throughProxy();
    fixture.defer(() => proxy.stop());
    proxy[fault]();
    return urlOf(address);
  }

  it('passes the same tests with Jest, Vitest and sinon', async () => {
    const servers = {
      SERVER_URL: urlOf(fixture.deployment.address),
      AWAY_URL: await brokenBy('goDown'),
      SILENT_URL: await brokenBy('silence'),
    };
    const runs = ['Jest', 'Vitest', 'sinon'].map((tool) => runTool(tool, folder, servers));
    // No tool may outlive the server.
    await Promise.allSettled(runs);
    expect(await Promise.all(runs)).to.deep.equal([17, 17, 17]);
  }).timeout(RUN_TIMEOUT + 10_000);
});
