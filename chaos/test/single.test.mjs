import { itSurvivesChaos } from './support/short-run.mjs';

describe('a short chaos run', () => {
  itSurvivesChaos('single', { seed: 1 });
});
