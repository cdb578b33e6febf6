// Code as TypeScript emits it for a target that has no native `await`.
import { compileFunction } from 'node:vm';
import ts from 'typescript';

export const COMPILED_HELPERS = `
  export = {
    async 'awaits it'(lock) {
      await lock.lock();
    },
    async 'returns it'(lock) {
      return lock.lock();
    },
    async 'awaits more once it has the lock'(lock, sleep) {
      await lock.lock();
      await sleep(1);
      await sleep(1);
    },
  };
`;

export const COMPILED_CALLER = `
  async function take(lock) {
    await lock.lock();
  }
  async function give(lock) {
    await lock.unlock();
  }
  export async function visit(lock, redis, counter) {
    await take(lock);
    try {
      await redis.set(counter, Number(await redis.get(counter)) + 1);
    } finally {
      await give(lock);
    }
  }
`;

/** Gives what `source` exports. */
export function compileToEs2016(source) {
  const compilerOptions = { target: ts.ScriptTarget.ES2016, module: ts.ModuleKind.CommonJS };
  const { outputText } = ts.transpileModule(source, { compilerOptions });
  if (!outputText.includes('__awaiter')) throw new Error('TypeScript has kept the native await');
  const module = { exports: {} };
  compileFunction(outputText, ['module', 'exports'])(module, module.exports);
  return module.exports;
}
