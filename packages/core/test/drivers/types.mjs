import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import ts from 'typescript';

describe('the type of the redis option', () => {
  it('takes every client without a cast, and needs no type of node-redis or iovalkey', () => {
    const source = fileURLToPath(new URL('../support/typed-clients.mts', import.meta.url));
    const program = ts.createProgram([source], {
      strict: true,
      noEmit: true,
      skipLibCheck: true,
      target: ts.ScriptTarget.ES2022,
      module: ts.ModuleKind.NodeNext,
      lib: ['lib.es2023.d.ts', 'lib.esnext.disposable.d.ts'],
      types: ['node'],
    });
    const diagnostics = ts.getPreEmitDiagnostics(program, program.getSourceFile(source));
    expect(ts.formatDiagnostics(diagnostics, ts.createCompilerHost({}))).to.equal('');

    const ours = program
      .getSourceFiles()
      .filter(({ fileName }) => fileName.includes('/core/dist/'));
    const imports = ours.flatMap(({ text }) => ts.preProcessFile(text).importedFiles);
    const packages = imports.map(({ fileName }) => fileName);
    expect(packages).to.include('ioredis');
    expect(packages.filter((name) => /^(@?redis|iovalkey)/.test(name))).to.eql([]);
  });
});
