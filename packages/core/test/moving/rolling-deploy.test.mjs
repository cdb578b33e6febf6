import { expect } from 'chai';
import { useRedis } from '../support/fixture.mjs';
import { Fleet } from './support/fleet.mjs';
import { OLD_LIBRARIES } from './support/old-libraries.mjs';

describe('a rolling deploy', function () {
  this.timeout(180_000);
  const servers = [useRedis(), useRedis(), useRedis()];
  const fleetOf = (title, serverCount, input) =>
    new Fleet(servers.slice(0, serverCount), { name: `${servers[0].name}${title}:`, ...input });

  async function deploy(library, serverCount, keyCount) {
    const title = `${keyCount} keys on ${serverCount} servers`;
    const fleet = fleetOf(title, serverCount, { library, keyCount });
    await fleet.deploy();
    expect(await fleet.lostUpdates(), `updates lost with ${title}`).to.equal(0);
    expect(fleet.mostInside, `holders at once with ${title}`).to.equal(1);
  }

  for (const [library, { takesSeveralKeys }] of Object.entries(OLD_LIBRARIES)) {
    // The shapes run side by side, since most of their time is spent waiting for leases.
    it(`loses no update on the way from ${library}`, async () => {
      const keyCounts = takesSeveralKeys ? [1, 2] : [1];
      await Promise.all(keyCounts.flatMap((keys) => [1, 3].map((n) => deploy(library, n, keys))));
    });

    it(`loses updates on the way from ${library} without the bridge`, async () => {
      const fleet = fleetOf('control', 1, { library, keyCount: 1 });
      await fleet.deployWithoutBridge(() => fleet.turns.filter((t) => t.inside > 1).length > 5);
      expect(await fleet.lostUpdates()).to.be.above(0);
    });
  }

  it("keeps the limit of redis-semaphore's Semaphore and MultiSemaphore", async () => {
    const fleet = fleetOf('permits', 1, { limit: 3 });
    await fleet.deploy();
    expect(fleet.mostInside).to.equal(3);
  });

  it('goes over that limit without the bridge', async () => {
    const fleet = fleetOf('control', 1, { limit: 3 });
    await fleet.deployWithoutBridge(() => fleet.mostInside > 3);
    expect(fleet.mostInside).to.be.within(4, 6);
  });
});
