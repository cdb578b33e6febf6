import { EventEmitter } from 'node:events';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { compileFunction } from 'node:vm';
import { Locked } from '@leasehold/core';
import { expect } from 'chai';
import PQueue from 'p-queue';
import ts from 'typescript';
import { failsWith, useRedis } from '../support/fixture.mjs';
import { holdApart } from '../support/holds.mjs';
import { AWAITED, HIDDEN } from './support/nestings.mjs';

const source = fileURLToPath(new URL('support/decorated.ts', import.meta.url));

function compile(experimentalDecorators) {
  const program = ts.createProgram([source], {
    experimentalDecorators,
    strict: true,
    skipLibCheck: true,
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.Node16,
    lib: ['lib.es2023.d.ts'],
    types: ['node'],
  });
  const exports = {};
  program.emit(undefined, (_, code) => {
    compileFunction(code, ['exports', 'require'])(exports, createRequire(source));
  });
  const diagnostics = ts.getPreEmitDiagnostics(program, program.getSourceFile(source));
  return { ...exports, errors: ts.formatDiagnostics(diagnostics, ts.createCompilerHost({})) };
}

describe('@Locked and the hold option', () => {
  const t = useRedis();
  let compiled;
  before(() => (compiled = compile(false)));

  it('has types that fit under both conventions for decorators', () => {
    expect(compiled.errors).to.equal('');
    expect(compile(true).errors).to.equal('');
  });

  it('refuses a hold option that is no function as the class loads', async () => {
    const error = await failsWith('INVALID_ARGUMENT', () => Locked('name', { hold: {} }));
    expect(error.message).to.include('hold must be');
  });

  describe('with no option set', () => {
    let service, inner;
    beforeEach(() => {
      service = new compiled.Service(t.client(), t.name);
      inner = () => service.owner(t.name).catch(({ code }) => code);
    });

    it('lets in a decorated call that the method awaits', async () => {
      for (const what of ['a returned promise', 'a loop', '.then', 'Promise.race']) {
        await service.run(t.name, async () => {
          expect(await AWAITED[what](inner), what).to.equal(Locked.hold().owner);
        });
      }
    });

    it('lets in a decorated call that a bare holder awaits', async () => {
      const { owner } = await service.leasehold.getLock(t.name).lock();
      expect(await inner()).to.equal(owner);
    });

    it('keeps out a listener, a queued job and a timer, though they see Locked.hold()', async () => {
      const starts = [
        (job) => new EventEmitter().on('job', job).emit('job'),
        (job) => new PQueue().add(job),
        (job) => setTimeout(job),
      ];
      for (const start of starts) {
        await service.run(t.name, async () => {
          const seen = await new Promise((resolve) => {
            start(async () => resolve([await inner(), Locked.hold()]));
          });
          expect(seen).to.deep.equal(['LOCK_TIMEOUT', Locked.hold()]);
        });
      }
    });

    it('needs the hold behind a hidden link', () =>
      service.run(t.name, async () => {
        const [link, hold] = [HIDDEN['p-retry 6'], Locked.hold()];
        expect(await link(inner)).to.equal('LOCK_TIMEOUT');
        expect(await link(() => service.owner(t.name, hold))).to.equal(hold.owner);
      }));
  });

  for (const reentry of ['implicit', 'explicit']) {
    describe(`under ${reentry} re-entry`, () => {
      let client, service;
      beforeEach(() => {
        client = t.client({ reentry });
        service = new compiled.Service(client, t.name);
      });

      it('re-enters the hold among its arguments, and competes without one', async () => {
        const hold = await holdApart(client, client.getLock(t.name));
        expect(await service.owner(t.name, hold)).to.equal(hold.owner);
        await failsWith('LOCK_TIMEOUT', service.owner(t.name));
        await hold.release();
        expect(await service.owner(t.name))
          .to.be.a('string')
          .and.not.equal(hold.owner);
      });

      it('rejects for a hold of another name, or one that has ended', async () => {
        const hold = await holdApart(client, client.getLock(t.name));
        await failsWith('INVALID_ARGUMENT', service.ofFixedName(hold));
        await hold.release();
        await failsWith('LOCK_NOT_HELD', service.owner(t.name, hold));
      });

      it('gives Locked.hold() to the method, which can pass it on', () =>
        service.run(t.name, async () => {
          const hold = Locked.hold();
          expect(await t.redis.hkeys(t.name)).to.deep.equal([hold.owner]);
          expect(await service.owner(t.name, hold)).to.equal(hold.owner);
          expect(await service.ownerUnderCaller()).to.equal(hold.owner);
          expect(Locked.hold()).to.equal(hold);
        }));

      it('keeps Locked.hold() from a new client.thread, and from what outlives the call', async () => {
        let finish, late;
        await service.run(t.name, async () => {
          await failsWith('LOCK_NOT_HELD', () => client.thread(() => Locked.hold()));
          late = new Promise((resolve) => (finish = resolve)).then(() => Locked.hold());
        });
        finish();
        await failsWith('LOCK_NOT_HELD', late);
      });

      it(`${reentry === 'implicit' ? 'lets a' : 'lets no'} nested call in without it`, () =>
        service.run(t.name, async () => {
          const nested = service.owner(t.name);
          if (reentry === 'implicit') expect(await nested).to.equal(Locked.hold().owner);
          else await failsWith('LOCK_TIMEOUT', nested);
        }));
    });
  }
});
