import { itSurvivesChaos } from './support/short-run.mjs';

describe('a short chaos run', () => {
  itSurvivesChaos('sentinel', { seed: 2 });
});
