import { EventEmitter } from 'node:events';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { listen, LOOPBACK, until } from '@leasehold/testkit';
import { expect } from 'chai';
import DataLoader from 'dataloader';
import PQueue from 'p-queue';
import { FORMS } from './forms.mjs';
import { anotherFlow } from './kinds.mjs';

const ITEMS = 50;
const BUYERS = 200;
export const POOL_SIZE = 8;

/**
 * Ways to run the crowd's purchases. The first buyer calls `underHold` with the lock held, and
 * `admitCrowd` resolves once every other buyer's purchase has been handed to `run`.
 */
const RUNNERS = {
  // The pool's sockets, which the first buyer opened, call back for everybody.
  "the pool's callbacks": () => ({ run: (job) => job(), underHold: (admitCrowd) => admitCrowd() }),
  // The job that ends starts the next.
  'p-queue'() {
    const queue = new PQueue({ concurrency: 1 });
    const run = (job) => queue.add(job);
    return { run, underHold: run };
  },
  // The first load of a batch schedules all of it.
  DataLoader() {
    let windowCloses;
    const loader = new DataLoader(async (jobs) => jobs.map((job) => job()), {
      batchScheduleFn: (dispatch) => windowCloses.then(dispatch),
    });
    const run = (job) => loader.load(job);
    const underHold = (admitCrowd) => {
      windowCloses = admitCrowd();
      return run(() => undefined);
    };
    return { run, underHold };
  },
  // Whoever emits runs every listener.
  'an EventEmitter'() {
    const doors = new EventEmitter().setMaxListeners(BUYERS);
    return {
      run: (job) => new Promise((resolve) => doors.once('open', () => resolve(job()))),
      underHold: (admitCrowd) => admitCrowd().then(() => doors.emit('open')),
    };
  },
};

/** Sells through an HTTP server. The first buyer stays long enough for an intruder to buy. */
async function sell(t, { pool, runner, form, reentry }) {
  const lock = t.client(reentry && { reentry }).getFencedLock(t.name);
  const query = promisify(pool.query.bind(pool));
  const readStock = async () => (await query('SELECT items FROM stock')).rows[0].items;
  const writeStock = (items) => query(`UPDATE stock SET items = ${items}`);
  const elsewhere = anotherFlow();
  const tokens = [];
  let crowd = [];
  let arrived = 0;

  const purchase = (meanwhile) =>
    form(lock, async ({ token }) => {
      const items = await readStock();
      await meanwhile?.();
      if (items === 0) return 'sold out';
      await writeStock(items - 1);
      tokens.push(token);
      return 'sold';
    });

  function admitCrowd() {
    crowd = Array.from({ length: BUYERS - 1 }, () => elsewhere(() => get('/')));
    return until(() => arrived === BUYERS - 1);
  }

  async function asFirstBuyer() {
    // The pool grows to its full size under this hold.
    await Promise.all(Array.from({ length: POOL_SIZE }, () => query('SELECT 1')));
    await runner.underHold(admitCrowd);
    for (let round = 0; round < 5; round++) await Promise.all([sleep(10), t.redis.ping()]);
  }

  function route({ url }) {
    if (url === '/first') return purchase(asFirstBuyer);
    arrived++;
    return runner.run(() => purchase());
  }

  const server = http.createServer((request, response) => {
    // A middleware, such as one that looks up the session.
    pool.query('SELECT 1', (error) => {
      const answer = error ? Promise.reject(error) : route(request);
      void answer.catch(String).then((body) => response.end(body));
    });
  });
  const port = await listen(server);
  t.defer(() => server.close().closeAllConnections());
  const get = (path) =>
    new Promise((resolve, reject) => {
      http.get({ host: LOOPBACK, port, path, agent: false }, resolve).on('error', reject);
    }).then(text);

  await writeStock(ITEMS);
  const answers = [await get('/first'), ...(await Promise.all(crowd))];
  expect(answers.filter((answer) => !answer.startsWith('sold'))).to.deep.equal([]);
  return {
    sold: answers.filter((answer) => answer === 'sold').length,
    tokens: new Set(tokens).size,
    left: await readStock(),
  };
}

/** The tests of a sale. `openPool` gives a pool with no connections yet, and `pg`'s callback API. */
export function testFlashSale(t, openPool) {
  const EXACTLY = { sold: ITEMS, tokens: ITEMS, left: 0 };

  for (const [what, newRunner] of Object.entries(RUNNERS)) {
    describe(`of ${ITEMS} items to ${BUYERS} buyers, who come through ${what}`, () => {
      for (const how of ['withLock', 'tryLock(wait, lease)']) {
        it(`sells exactly the stock under ${how}, with no option set`, async () => {
          const setting = { pool: await openPool(), runner: newRunner(), form: FORMS[how] };
          expect(await sell(t, setting)).to.deep.equal(EXACTLY);
        });
      }

      it('sells exactly the stock under explicit re-entry', async () => {
        const setting = { pool: await openPool(), runner: newRunner(), form: FORMS.withLock };
        expect(await sell(t, { ...setting, reentry: 'explicit' })).to.deep.equal(EXACTLY);
      });
    });
  }
}
