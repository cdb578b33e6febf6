// Preload this to give the project's own code ioredis 6. Dependencies keep 5, which some of them need.
const Module = require('node:module');
const { join, sep } = require('node:path');

const root = join(__dirname, '..') + sep;
const resolve = Module._resolveFilename;

Module._resolveFilename = function (request, parent, ...rest) {
  const importer = parent?.filename ?? '';
  const isOurs = importer.startsWith(root) && !importer.includes(`${sep}node_modules${sep}`);
  return resolve.call(
    this,
    request === 'ioredis' && isOurs ? 'ioredis6' : request,
    parent,
    ...rest,
  );
};
