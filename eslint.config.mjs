import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

const message = 'Take time and randomness from the injected clock and random source.';
const AMBIENT_GLOBALS = `Date performance crypto queueMicrotask setTimeout setInterval setImmediate
  clearTimeout clearInterval clearImmediate`.split(/\s+/);
const AMBIENT_PROPERTIES = `Math.random process.nextTick process.hrtime process.uptime
  AbortSignal.timeout`.split(/\s+/);

export default defineConfig(
  { ignores: ['**/dist', '**/*.lua.ts', '**/worker-source.ts'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: 'error' } },
  { files: ['**/test/**'], languageOptions: { globals: globals.mocha } },
  {
    files: ['**/src/**/*.ts'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      // An aborted wait rejects with the signal's reason, which can be any value.
      '@typescript-eslint/prefer-promise-reject-errors': 'off',
    },
  },
  {
    // So that a seed decides all that happens in the simulation.
    files: ['packages/{core,pubsub,watchdog}/src/**/*.ts'],
    ignores: ['packages/core/src/redis/drivers/**', 'packages/watchdog/src/{clock,real-clock}.ts'],
    rules: {
      'no-restricted-globals': [
        'error',
        ...[...AMBIENT_GLOBALS, 'globalThis', 'global'].map((name) => ({ name, message })),
      ],
      'no-restricted-properties': [
        'error',
        ...AMBIENT_PROPERTIES.map((each) => each.split('.')).map(([object, property]) => ({
          object,
          property,
          message,
        })),
      ],
      'no-restricted-imports': [
        'error',
        {
          patterns: [
            { regex: '^(node:)?(timers|perf_hooks)', message },
            { regex: '^@leasehold/watchdog$', importNamePattern: '.Clock$', message },
            { regex: '^(node:)?crypto$', allowImportNames: ['createHash'], message },
          ],
        },
      ],
    },
  },
);
