// Preloaded into a worker, it changes the built library as that is loaded. No file is touched.
const Module = require('node:module');

const { file, from, to } = JSON.parse(process.env.CHAOS_PLANT);
const { _compile: compile } = Module.prototype;

Module.prototype._compile = function (source, path, ...rest) {
  const isTarget = path.replaceAll('\\', '/').endsWith(`/packages/${file}`);
  return compile.call(this, isTarget ? source.replace(from, to) : source, path, ...rest);
};
