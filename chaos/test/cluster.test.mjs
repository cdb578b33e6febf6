import { itSurvivesChaos } from './support/short-run.mjs';

describe('a short chaos run', () => {
  itSurvivesChaos('cluster', { seed: 3 });
});
