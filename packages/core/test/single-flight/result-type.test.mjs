import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import ts from 'typescript';

describe("the type of a single flight's result", () => {
  it('is what JSON gives back', () => {
    const source = fileURLToPath(new URL('support/typed-results.mts', import.meta.url));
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
  });
});
