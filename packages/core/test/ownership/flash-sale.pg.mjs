// Needs PostgreSQL, so only `npm run test:pg` runs it.
import { once } from 'node:events';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import pg from 'pg';
import { useRedis } from '../support/fixture.mjs';
import { POOL_SIZE, testFlashSale } from './support/flash-sale.mjs';
import { FORMS } from './support/forms.mjs';
import { anotherFlow, reenters } from './support/kinds.mjs';
import { usePostgres } from './support/postgres.mjs';

describe('pg', () => {
  const t = useRedis();
  const connection = usePostgres();

  function openPool(max = POOL_SIZE) {
    const pool = new pg.Pool({ ...connection, max });
    const ends = [];
    pool.on('connect', (client) => ends.push(once(client, 'end')));
    // The pool resolves before its connections have closed, and the server is about to stop.
    t.defer(() => pool.end().then(() => Promise.all(ends)));
    return pool;
  }

  before(async () => {
    const client = new pg.Client(connection);
    await client.connect();
    await client.query('CREATE TABLE stock AS SELECT 0 AS items');
    await client.end();
  });

  describe('in a flash sale', () => testFlashSale(t, openPool));

  for (const [how, form] of Object.entries(FORMS)) {
    it(`keeps out a queued pool.connect(callback) that a holder under ${how} sets off`, async () => {
      const pool = openPool(1);
      const lock = t.client().getLock(t.name);
      const elsewhere = anotherFlow();
      await form(lock, async (hold) => {
        const client = await pool.connect();
        const look = (resolve, reject) =>
          pool.connect((_error, _client, release) => {
            reenters(lock, hold).then(resolve, reject);
            release();
          });
        let gotIn;
        void elsewhere(async () => (gotIn = await new Promise(look)));
        client.release();
        await until(() => gotIn !== undefined);
        expect(gotIn).to.equal(false);
      });
    });
  }
});
