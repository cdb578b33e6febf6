// Needs PostgreSQL, so only `npm run test:pg` runs it.
import { expect } from 'chai';
import { drizzle } from 'drizzle-orm/node-postgres';
import knex from 'knex';
import { Kysely, PostgresDialect, sql } from 'kysely';
import pg from 'pg';
import { Sequelize } from 'sequelize';
import { DataSource } from 'typeorm';
import { failsWith, useRedis } from '../support/fixture.mjs';
import { FORMS, ownerOf } from './support/forms.mjs';
import { usePostgres } from './support/postgres.mjs';

// Each gives a way to run `work(query)` in a transaction. A query resolves with its rows.
const LIBRARIES = {
  knex(connection) {
    const db = knex({ client: 'pg', connection: { ...connection } });
    const queryOn = (trx) => async (text) => (await trx.raw(text)).rows;
    return {
      hidesTheLink: true,
      transaction: (work) => db.transaction((trx) => work(queryOn(trx))),
      close: () => db.destroy(),
    };
  },
  Kysely(connection) {
    const db = new Kysely({ dialect: new PostgresDialect({ pool: new pg.Pool(connection) }) });
    const queryOn = (trx) => async (text) => (await sql.raw(text).execute(trx)).rows;
    return {
      transaction: (work) => db.transaction().execute((trx) => work(queryOn(trx))),
      close: () => db.destroy(),
    };
  },
  Drizzle(connection) {
    const db = drizzle(new pg.Pool(connection));
    const queryOn = (trx) => async (text) => (await trx.execute(text)).rows;
    return {
      transaction: (work) => db.transaction((trx) => work(queryOn(trx))),
      close: () => db.$client.end(),
    };
  },
  Sequelize({ host, port, user, database }) {
    const db = new Sequelize(database, user, '', {
      dialect: 'postgres',
      host,
      port,
      logging: false,
    });
    const queryOn = (transaction) => async (text) => (await db.query(text, { transaction }))[0];
    return {
      transaction: (work) => db.transaction((trx) => work(queryOn(trx))),
      close: () => db.close(),
    };
  },
  async TypeORM({ host, port, user: username, database }) {
    const db = new DataSource({ type: 'postgres', host, port, username, database });
    await db.initialize();
    return {
      transaction: (work) => db.transaction((manager) => work((text) => manager.query(text))),
      close: () => db.destroy(),
    };
  },
};

describe('a lock around a transaction', () => {
  const t = useRedis();
  const connection = usePostgres();

  for (const [name, connect] of Object.entries(LIBRARIES)) {
    describe(`of ${name}`, () => {
      let db;
      before(async () => (db = await connect(connection)));
      after(() => db.close());

      for (const [how, form] of Object.entries(FORMS)) {
        it(`loses no update under ${how}, with a nested call that is given the hold`, async () => {
          const lock = t.client().getLock(t.name);
          const table = `"${t.name}"`;
          const read = async (query) => (await query(`SELECT n FROM ${table}`))[0].n;
          const add = async (query) => query(`UPDATE ${table} SET n = ${(await read(query)) + 1}`);
          const addTwice = (hold) =>
            db.transaction(async (query) => {
              await add(query);
              await lock.withLock(() => add(query), { hold });
            });
          await db.transaction((query) => query(`CREATE TABLE ${table} AS SELECT 0 AS n`));
          await Promise.all(Array.from({ length: 20 }, () => form(lock, addTwice)));
          expect(await db.transaction(read)).to.equal(40);
        });

        it(`is re-entered from inside under ${how}, unless the link is hidden`, async () => {
          const lock = t.client().getLock(t.name);
          const nested = (wait) =>
            db.transaction(async (query) => {
              await query('SELECT 1');
              return await lock.withLock(ownerOf, { wait });
            });
          await form(lock, async ({ owner }) => {
            if (db.hidesTheLink) await failsWith('LOCK_TIMEOUT', nested(50));
            else expect(await nested(5_000)).to.equal(owner);
          });
        });
      }
    });
  }
});
