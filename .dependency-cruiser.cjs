// The layers of core, top first. A file imports from its own layer's folder and from those below.
const LAYERS = [
  ['index.ts', 'internal.ts'],
  ['client/'],
  ['groups/', 'inspection/'],
  ['primitives/'],
  ['lock/'],
  ['lease/'],
  ['line/'],
  ['redis/', 'context/'],
  ['api/', 'util/'],
];

const CORE = 'packages/core/src/';
const pathOf = (parts) => `${CORE}(${parts.join('|').replaceAll('.', '[.]')})`;
const forbid = (name, from, to) => ({ name, severity: 'error', from, to });

module.exports = {
  forbidden: [
    // These two hold in every workspace. The rest are about core.
    forbid('no-cycle', {}, { circular: true }),
    forbid('resolvable', {}, { couldNotResolve: true }),
    forbid('in-a-layer', { path: CORE }, { path: CORE, pathNot: pathOf(LAYERS.flat()) }),
    ...LAYERS.slice(1).map((layer, index) =>
      forbid(
        'downward-only',
        { path: pathOf(layer) },
        { path: pathOf(LAYERS.slice(0, index + 1).flat()) },
      ),
    ),
    forbid(
      'drivers-are-injected',
      { path: CORE, pathNot: pathOf([...LAYERS.slice(0, 2).flat(), 'redis/drivers/']) },
      { path: pathOf(['redis/drivers/']) },
    ),
    forbid(
      'drivers-only-send',
      { path: pathOf(['redis/drivers/']) },
      { path: pathOf(['redis/transport/']) },
    ),
    forbid(
      'only-drivers-know-clients',
      { path: CORE, pathNot: pathOf(['redis/drivers/']) },
      { path: 'node_modules/(ioredis|iovalkey|redis|@redis)' },
    ),
    forbid(
      'primitives-stand-alone',
      { path: `${CORE}primitives/([^/]+)/` },
      { path: `${CORE}primitives/`, pathNot: `${CORE}primitives/($1|shared)/` },
    ),
  ],
  options: {
    // An import of a type ties two files together as any other does.
    tsPreCompilationDeps: true,
    webpackConfig: { fileName: require.resolve('./.dependency-cruiser.resolve.cjs') },
    doNotFollow: { path: 'node_modules|/dist/' },
  },
};
