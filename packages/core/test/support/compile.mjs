import { fileURLToPath } from 'node:url';
import { expect } from 'chai';
import ts from 'typescript';

/** Expects a file to have no type error in a user's strict project, and gives its program. */
export function expectToCompile(url) {
  const source = fileURLToPath(url);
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
  return program;
}
