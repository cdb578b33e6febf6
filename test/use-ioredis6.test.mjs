import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect } from 'chai';

describe('the preload for ioredis 6', () => {
  it('makes the library load that version', () => {
    const script = `require('@leasehold/core').createClient({ redis: '127.0.0.1:1', maxStall: 0 });
      console.log(Object.keys(require.cache).filter((file) => /ioredis6?.built.Redis\\.js$/.test(file)).join())`;
    const loaded = execFileSync(
      process.execPath,
      ['--require', './scripts/use-ioredis6.cjs', '--eval', script],
      {
        cwd: fileURLToPath(new URL('..', import.meta.url)),
        encoding: 'utf8',
      },
    );
    expect(loaded.trim()).to.match(/^[^,]*ioredis6[^,]*$/);
  });
});
