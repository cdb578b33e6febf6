import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { aborted, failsWith } from '../support/fixture.mjs';
import { KINDS, useKinds } from './support/kinds.mjs';

describe("listeners and the application's own stores", () => {
  const { t, open } = useKinds();
  const requests = new AsyncLocalStorage();
  after(() => requests.disable());

  /** Gives the distinct `event:store` pairs that listeners have seen. */
  function watch(clients, events) {
    const seen = new Set();
    for (const client of [clients].flat()) {
      for (const event of events) {
        client.on(event, () => seen.add(`${event}:${requests.getStore() ?? 'none'}`));
      }
    }
    return () => [...seen];
  }

  for (const reentry of ['implicit', 'explicit']) {
    for (const kind of KINDS) {
      describe(`on a ${kind} lock, under ${reentry} re-entry`, () => {
        // The client's sockets and timers begin during one request, and then serve the others.
        const openInRequest = () =>
          requests.run('first', async () => {
            const opened = open(kind, { reentry });
            await opened.lock.withLock(() => undefined);
            return opened;
          });

        it("show `acquiring` its caller's, and the other events none", async () => {
          const { client, lock } = await openInRequest();
          const seen = watch(client, ['acquiring', 'acquired', 'released', 'notAcquired']);
          await requests.run('second', () => lock.withLock(() => undefined));
          expect(seen()).to.deep.equal(['acquiring:second', 'acquired:none', 'released:none']);
        });

        it('show `lost` and abort listeners none', async () => {
          const { clients, lock } = await openInRequest();
          // A RedLock is lost with whichever member runs out first.
          const seen = watch(clients, ['lost']);
          const hold = await requests.run('second', () => lock.lock(300));
          let onAbort;
          hold.signal.addEventListener('abort', () => (onAbort = requests.getStore() ?? 'none'));
          await aborted(hold.signal);
          expect([onAbort, ...seen()]).to.deep.equal(['none', 'lost:none']);
        });

        if (kind === 'read') return;
        it("show `acquiring` its caller's, when that had to wait for another", async () => {
          const { client, lock } = await openInRequest();
          const seen = watch(client, ['acquiring']);
          const buy = (request) => requests.run(request, () => lock.withLock(() => undefined));
          await Promise.all(['a', 'b', 'c'].map(buy));
          expect(seen()).to.have.members(['acquiring:a', 'acquiring:b', 'acquiring:c']);
        });
      });
    }
  }

  it('show none when a request comes upon the loss, the refusal or the error', async () => {
    const client = t.client();
    const seen = watch(client, ['notAcquired', 'lost', 'error']);
    client.on('acquiring', () => expect.fail('A faulty listener'));
    await requests.run('request', async () => {
      const lock = client.getLock(t.name);
      await lock.lock();
      await client.thread(() => lock.tryLock());
      await client.close();
    });
    expect(seen()).to.have.members(['notAcquired:none', 'lost:none', 'error:none']);
  });

  it('show `renewalFailed` none', async () => {
    await requests.run('request', async () => {
      const { client, proxy } = await t.faultyClient({ watchdogTimeout: 1_500 });
      const seen = watch(client, ['renewalFailed']);
      await client.getLock(t.name).lock();
      proxy.silence();
      await until(() => seen().length > 0);
      expect(seen()).to.deep.equal(['renewalFailed:none']);
    });
  });

  it("show `acquiring` its caller's, when a re-entry ends up competing", async () => {
    const { client, lock } = open('plain');
    const seen = watch(client, ['acquiring']);
    await requests.run('holder', async () => {
      const outer = await lock.lock();
      const inner = await client.thread(() => lock.lock({ hold: outer }));
      const branch = requests.run('branch', () => lock.withLock(() => undefined));
      await Promise.all([outer.release(), inner.release(), branch]);
    });
    expect(seen()).to.deep.equal(['acquiring:holder', 'acquiring:branch']);
  });

  it("show `acquiring` none of its caller's holds", async () => {
    const { client, lock, newLock } = open('plain');
    const unlocks = [];
    await lock.withLock(() => {
      client.on('acquiring', () => unlocks.push(failsWith('LOCK_NOT_HELD', newLock().unlock())));
      return newLock(`${t.name}other`).withLock(() => undefined);
    });
    expect(await Promise.all(unlocks)).to.have.length(1);
  });

  it("keep one listener's enterWith from the next", async () => {
    const { client, lock } = open('plain');
    client.on('acquired', () => requests.enterWith('listener'));
    const seen = watch(client, ['acquired', 'released']);
    await lock.withLock(() => undefined);
    expect(seen()).to.deep.equal(['acquired:none', 'released:none']);
  });

  it('show none when the library was first loaded during a request', async () => {
    const child = t.fork(new URL('support/late-load.mjs', import.meta.url));
    expect((await once(child, 'message'))[0]).to.deep.equal({ store: 'none' });
  });
});
