import { expect } from 'chai';
import { buildRelease } from './support/releases/build.mjs';
import { itSharesLocksWith } from './support/releases/suite.mjs';

const FIRST_RELEASE = '65d120e1dc3e4dd13df1eb1ae5e55452fd91d746';

for (const topology of ['single', 'cluster']) {
  describe(`with the first release as the other party (${topology})`, () => {
    itSharesLocksWith(FIRST_RELEASE, topology);
  });
}

describe('building a past release', () => {
  it('says what to do if the history lacks its commit', async () => {
    const error = await buildRelease('f'.repeat(40)).catch((caught) => caught);
    expect(error.message).to.include('git fetch --unshallow');
  });
});
