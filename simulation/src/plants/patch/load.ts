import type { Module } from './product.js';

interface Compiling {
  _compile(text: string, file: string): void;
}

/** Makes this process load a module with the given text. Nothing on disk changes. */
export function loadInstead({ file, text }: Module): void {
  if (file in require.cache) throw new Error(`${file} is loaded already.`);
  // Node 20 has no other hook for CommonJS.
  const load = require.extensions['.js'];
  require.extensions['.js'] = (loading, path) => {
    if (path === file) (loading as unknown as Compiling)._compile(text, path);
    else load(loading, path);
  };
}
