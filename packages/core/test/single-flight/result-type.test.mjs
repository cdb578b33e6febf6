import { expectToCompile } from '../support/compile.mjs';

describe("the type of a single flight's result", () => {
  it('is what JSON gives back', () => {
    expectToCompile(new URL('support/typed-results.mts', import.meta.url));
  });
});
