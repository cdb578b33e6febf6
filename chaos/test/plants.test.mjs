import { environmentWith } from '../../simulation/test/support/planted-environment.mjs';
import { itCatches } from './support/planted-run.mjs';
import { PLANTS } from './support/plants.mjs';

describe('a bug planted in the library', () => {
  for (const [bug, { isQuick, ...plant }] of Object.entries(PLANTS)) {
    if (isQuick) itCatches(bug, plant);
  }

  // The slow ones are not run here, but must not go stale unnoticed.
  for (const [bug, { edit, isQuick }] of Object.entries(PLANTS)) {
    if (!isQuick) it(`still fits the product: ${bug}`, () => void environmentWith(edit));
  }
});
