import { itFitsAfterRenaming } from '../../simulation/test/support/renamed-product.mjs';
import { itCatches } from './support/planted-run.mjs';
import { PLANTS } from './support/plants.mjs';

describe('a bug planted in the library', () => {
  for (const [bug, { isQuick, ...plant }] of Object.entries(PLANTS)) {
    if (isQuick) itCatches(bug, plant);
  }

  // This covers the slow ones too, so that none of them goes stale unnoticed.
  itFitsAfterRenaming(Object.entries(PLANTS).map(([bug, { edit }]) => [bug, edit]));
});
