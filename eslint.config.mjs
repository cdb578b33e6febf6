import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

export default defineConfig(
  { ignores: ['**/dist', '**/*.lua.ts'] },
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
);
