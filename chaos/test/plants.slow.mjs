// These bugs need luck or time to show, so `npm test` leaves them to `npm run plants`.
import { itCatches } from './support/planted-run.mjs';
import { PLANTS } from './support/plants.mjs';

describe('a bug planted in the library', () => {
  for (const [bug, { isQuick, ...plant }] of Object.entries(PLANTS)) {
    if (!isQuick) itCatches(bug, plant);
  }
});
