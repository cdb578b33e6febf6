import { expect } from 'chai';
import ts from 'typescript';
import { expectToCompile } from '../support/compile.mjs';

describe('the type of the redis option', () => {
  it('takes every client without a cast, and needs no type of node-redis or iovalkey', () => {
    const program = expectToCompile(new URL('../support/typed-clients.mts', import.meta.url));

    const ours = program
      .getSourceFiles()
      .filter(({ fileName }) => fileName.includes('/core/dist/'));
    const imports = ours.flatMap(({ text }) => ts.preProcessFile(text).importedFiles);
    const packages = imports.map(({ fileName }) => fileName);
    expect(packages).to.include('ioredis');
    expect(packages.filter((name) => /^(@?redis|iovalkey)/.test(name))).to.eql([]);
  });
});
