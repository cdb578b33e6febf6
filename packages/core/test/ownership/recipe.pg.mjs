// Needs PostgreSQL, so only `npm run test:pg` runs it.
import { expect } from 'chai';
import { transformSync } from 'esbuild';
import knex from 'knex';
import { Page } from '../../../../test/support/markdown.mjs';
import { aborted, failsWith, useRedis } from '../support/fixture.mjs';
import { usePostgres } from './support/postgres.mjs';

const AsyncFunction = (async () => {}).constructor;
const KEY = 'account:42';

describe('the recipe for a transaction in docs/threads.md, as written', () => {
  const t = useRedis();
  const connection = usePostgres();
  let recipe, db;
  const balance = async () => (await db('accounts').first()).balance;

  before(async () => {
    const page = await Page.read('docs/threads.md');
    const sample = page.find('code').find(({ value }) => value.includes('db.transaction('));
    recipe = new AsyncFunction('client', 'db', transformSync(sample.value, { loader: 'ts' }).code);
  });
  beforeEach(async () => {
    db = knex({ client: 'pg', connection: { ...connection } });
    t.defer(() => db.destroy());
    await db.raw('DROP TABLE IF EXISTS accounts');
    await db.raw("CREATE TABLE accounts AS SELECT '42'::text AS id, 0 AS balance");
  });

  it('runs one transaction at a time, and commits each under the lock', async () => {
    const client = t.client();
    const story = [];
    async function transaction(work) {
      story.push('begins');
      await db.transaction(work);
      story.push((await t.redis.exists(KEY)) ? 'committed' : 'committed without the lock');
    }
    await Promise.all(Array.from({ length: 10 }, () => recipe(client, { transaction })));
    expect(story).to.deep.equal(Array(10).fill(['begins', 'committed']).flat());
    expect([await balance(), await t.redis.exists(KEY)]).to.deep.equal([990, 0]);
  });

  for (const update of [1, 2]) {
    it(`rolls back if the lock is lost during update ${update}`, async () => {
      const client = t.client();
      let updates = 0;
      const losing = (trx) => ({
        async raw(...query) {
          await trx.raw(...query);
          if (++updates !== update) return;
          const { signal } = client.getLock(KEY).hold;
          await t.redis.del(KEY);
          await aborted(signal);
        },
      });
      const transaction = (work) => db.transaction((trx) => work(losing(trx)));
      await failsWith('LOCK_LOST', recipe(client, { transaction }));
      expect([updates, await balance()]).to.deep.equal([update, 0]);
    });
  }
});
