import { itCatches } from './support/planted-run.mjs';

// Only those that show in every run, and at once. The rest are in plants.slow.mjs.
describe('a bug planted in the library', () => {
  itCatches('getLeader knows of nobody', {
    file: 'core/dist/groups/leader.lua.js',
    from: 'return { field }',
    to: 'return {}',
    primitive: 'election',
    workers: 2,
    calm: 0,
    failing: 'elections',
  });
});
