import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { compileFunction } from 'node:vm';
import { Locked } from '@leasehold/core';
import { expect } from 'chai';
import ts from 'typescript';
import { aborted, failsWith, useRedis } from './support/fixture.mjs';

const source = fileURLToPath(new URL('support/locked-service.ts', import.meta.url));

function compileAndLoad(experimentalDecorators) {
  const program = ts.createProgram([source], {
    experimentalDecorators,
    strict: true,
    skipLibCheck: true,
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.Node16,
    lib: ['lib.es2023.d.ts'],
    types: ['node'],
  });
  const diagnostics = ts.getPreEmitDiagnostics(program, program.getSourceFile(source));
  expect(ts.formatDiagnostics(diagnostics, ts.createCompilerHost({}))).to.equal('');
  const exports = {};
  program.emit(undefined, (_, code) => {
    compileFunction(code, ['exports', 'require'])(exports, createRequire(source));
  });
  return exports;
}

describe('@Locked', () => {
  const t = useRedis();

  for (const experimental of [false, true]) {
    describe(experimental ? 'under experimentalDecorators' : 'as a standard decorator', () => {
      let compiled, client, service;
      before(() => {
        compiled = compileAndLoad(experimental);
      });
      beforeEach(() => {
        client = t.client();
        service = new compiled.Service(client);
      });
      const isLocked = async (name = t.name) => (await t.redis.exists(name)) === 1;

      it('holds the computed name for as long as the method runs', async () => {
        expect(await service.run(t.name, isLocked)).to.equal(true);
        expect(await isLocked()).to.equal(false);
        expect(await service.runAlone(() => isLocked('one name'))).to.equal(true);
      });

      it('keeps the object, arguments, result, name and length of the method', async () => {
        const [self, ...rest] = await service.echo(t.name, 7);
        expect(self).to.equal(service);
        expect(rest).to.deep.equal([7, '!']);
        expect([service.echo.name, service.echo.length]).to.deep.equal(['echo', 2]);
      });

      it('excludes concurrent calls on one name', async () => {
        let count = 0;
        const increment = async () => {
          const seen = count;
          await sleep(1);
          count = seen + 1;
        };
        await Promise.all(Array.from({ length: 20 }, () => service.run(t.name, increment)));
        expect(count).to.equal(20);
      });

      it('re-enters in a nested call', async () => {
        const depth = () => client.getLock(t.name).getHoldCount();
        expect(await service.run(t.name, () => service.run(t.name, depth))).to.equal(2);
      });

      it('holds a token lock that its function gives', async () => {
        const look = async () => [Locked.hold().owner, await t.redis.get(t.name)];
        const [owner, stored] = await service.runOnOldKey(t.name, look);
        expect(stored).to.equal(owner);
        expect(await isLocked()).to.equal(false);
      });

      it("releases, and rejects with the method's error", async () => {
        const failure = new Error('failed');
        const call = service.run(t.name, () => Promise.reject(failure));
        expect(await call.catch((error) => error)).to.equal(failure);
        expect(await isLocked()).to.equal(false);
      });

      it('applies wait, lease and minHold', async () => {
        expect(await service.runOnce(t.name, () => t.redis.pttl(t.name))).to.be.within(1, 5_000);
        await failsWith('LOCK_TIMEOUT', service.runOnce(t.name, expect.fail));
      });

      it('takes another sort of lock from the options or from the function', async () => {
        expect(await service.token(t.name)).to.equal(await client.getFencedLock(t.name).getToken());
        const nested = () => service.runWithoutReentry(t.name, expect.fail);
        await failsWith('LOCK_ALREADY_HELD', service.runWithoutReentry(t.name, nested));
      });

      it("uses each object's own client, or the one it is given", async () => {
        const owner = () => Locked.hold().owner;
        for (const other of [t.client(), t.client()]) {
          expect(await new compiled.Service(other).run(t.name, owner)).to.include(other.id);
          expect(await new compiled.Injected(other).run(t.name, owner)).to.include(other.id);
          expect(await compiled.withStaticMethod(other).run(t.name, owner)).to.include(other.id);
        }
      });

      it('gives the innermost hold to the method, and to no other thread', async () => {
        let resume, late;
        await service.run(t.name, async () => {
          expect(await service.run('inner', () => Locked.hold().name)).to.equal('inner');
          expect(Locked.hold().name).to.equal(t.name);
          await failsWith('LOCK_NOT_HELD', () => client.thread(Locked.hold));
          late = new Promise((resolve) => (resume = resolve)).then(Locked.hold);
        });
        await failsWith('LOCK_NOT_HELD', Locked.hold);
        resume();
        await failsWith('LOCK_NOT_HELD', late);
      });

      it('tells the method and its caller of a loss', async () => {
        const watched = new compiled.Service(t.client({ watchdogTimeout: 1_000 }));
        const call = watched.run(t.name, async () => {
          await t.redis.del(t.name);
          await aborted(Locked.hold().signal);
          expect(Locked.hold().isValid).to.equal(false);
        });
        await failsWith('LOCK_LOST', call);
      });

      it('rejects a call that has no name or no client, without running it', async () => {
        for (const [object, name, blamed] of [
          [service, undefined, 'name must be'],
          [new compiled.Service(), t.name, 'this.leasehold must be'],
          [new compiled.Injected(t.redis), t.name, 'the result of client must be'],
        ]) {
          const error = await failsWith('INVALID_ARGUMENT', object.run(name, expect.fail));
          expect(error.message).to.include(blamed);
        }
      });

      it('refuses to decorate anything but a method', async () => {
        await failsWith('INVALID_ARGUMENT', compiled.decorateGetter);
        await failsWith('INVALID_ARGUMENT', compiled.decorateField);
      });
    });
  }

  it('refuses bad arguments as the class loads', async () => {
    for (const [args, blamed] of [
      [[''], 'name'],
      [[{}, 'method', {}], 'name'],
      [['a', 5], 'options'],
      [['a', { timeout: 5 }], 'timeout'],
      [['a', { wait: '5' }], 'wait'],
      [['a', { lease: NaN }], 'lease'],
      [['a', { client: {} }], 'client'],
      [['a', { kind: 'fair' }], 'kind'],
    ]) {
      const error = await failsWith('INVALID_ARGUMENT', () => Locked(...args));
      expect(error.message).to.include(blamed);
    }
  });
});
