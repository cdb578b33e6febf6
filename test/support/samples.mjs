import { dirname, join, relative } from 'node:path';
import ts from 'typescript';
import { root } from '../../scripts/run.mjs';

// What a sample may use without importing it. Its own declarations shadow these.
const PRELUDE = `
import type * as leasehold from 'leasehold';
import type {} from 'leasehold/opentelemetry';
declare global {
  const client: leasehold.Client;
  const createClient: typeof leasehold.createClient;
  const TimeUnit: typeof leasehold.TimeUnit;
  type TimeUnit = leasehold.TimeUnit;
  const LeaseholdError: typeof leasehold.LeaseholdError;
  type LeaseholdError = leasehold.LeaseholdError;
}`;

const OPTIONS = {
  strict: true,
  noEmit: true,
  skipLibCheck: true,
  // NestJS samples decorate parameters.
  experimentalDecorators: true,
  target: ts.ScriptTarget.ES2022,
  module: ts.ModuleKind.NodeNext,
  moduleDetection: ts.ModuleDetectionKind.Force,
  lib: ['lib.es2023.d.ts', 'lib.esnext.disposable.d.ts'],
  types: ['node'],
  typeRoots: [join(root, 'node_modules/@types')],
};

/**
 * Compiles each `ts` block as a module beside its page. A block with a file name after its language
 * has that name, so that others can import it. Errors read `page:line: message`.
 */
export function compileSamples(pages) {
  const samples = new Map([
    [join(root, 'prelude.mts'), { text: PRELUDE, path: 'prelude', line: 0 }],
  ]);
  for (const page of pages) {
    for (const { lang, meta, value, line } of page.find('code')) {
      if (lang !== 'ts') continue;
      const named = meta && join(dirname(page.path), meta.replace(/\.mjs$/, '.mts'));
      const file = named || `${page.path}.${line}.mts`;
      samples.set(join(root, file), { text: value, path: page.path, line });
    }
  }

  const host = ts.createCompilerHost(OPTIONS);
  host.fileExists = (file) => samples.has(file) || ts.sys.fileExists(file);
  host.readFile = (file) => samples.get(file)?.text ?? ts.sys.readFile(file);
  const program = ts.createProgram([...samples.keys()], OPTIONS, host);

  const errors = ts.getPreEmitDiagnostics(program).map(({ file, start, messageText }) => {
    const message = ts.flattenDiagnosticMessageText(messageText, ' ');
    if (!file) return message;
    const { path, line } = samples.get(file.fileName) ?? {
      path: relative(root, file.fileName),
      line: 0,
    };
    return `${path}:${line + 1 + file.getLineAndCharacterOfPosition(start).line}: ${message}`;
  });
  return { program, errors };
}
