import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { root } from '../scripts/run.mjs';
import { undocumented } from './support/doc-comments.mjs';
import { Page, readAllPages } from './support/markdown.mjs';
import { compileSamples } from './support/samples.mjs';

// Listing what is allowed means that no spelling of JavaScript escapes the compiler.
const LANGUAGES = 'ts sh bash console text json yaml ini lua sql java mermaid'.split(' ');

function uncheckedBlocks(page) {
  return page
    .find('code')
    .filter(({ lang }) => !LANGUAGES.includes(lang))
    .map(({ line }) => `${page.path}:${line}: tag this block as one of ${LANGUAGES.join(', ')}`);
}

function brokenLinks(page, pages) {
  function resolves(url) {
    if (/^[a-z]+:/i.test(url)) return true;
    const [file, anchor] = url.split('#').map(decodeURIComponent);
    const path = file ? join(dirname(page.path), file) : page.path;
    const target = pages.find((other) => other.path === path);
    if (target) return !anchor || target.anchors.includes(anchor);
    return !path.startsWith('..') && existsSync(join(root, path));
  }
  return page
    .find('link', 'image', 'definition')
    .filter(({ url }) => !resolves(url))
    .map(({ line, url }) => `${page.path}:${line}: ${url} leads nowhere`);
}

function expectNone(problems) {
  if (problems.length > 0) expect.fail(`\n${problems.join('\n')}`);
}

// It goes through every check beside the real pages, to show that each check can fail.
const FAULTY = 'faulty.md';
const FAULTY_TEXT = `# A \`faulty\` page

[good](#a-faulty-page), [bad](#nowhere), [absent](absent.md)

~~~ts
const lock = client.getLock('a');
await lock.tryLock('soon');
/** Described. */
export interface Described { bare: 1 }
export function bare() {}
~~~

~~~js
~~~

~~~
~~~
`;

describe('the documentation', () => {
  let pages, faulty, program, errors;
  const isFaulty = (text) => text.includes(FAULTY);

  before(async () => {
    pages = await readAllPages();
    faulty = await Page.read(FAULTY, FAULTY_TEXT);
    ({ program, errors } = compileSamples([...pages, faulty]));
  });

  it('has samples that compile', () => {
    expect(pages.flatMap((page) => page.find('code')).map(({ lang }) => lang)).to.include('ts');
    expectNone(errors.filter((error) => !isFaulty(error)));
  });

  it('has no block that escapes the compiler', () => {
    expectNone(pages.flatMap(uncheckedBlocks));
  });

  it('has links and anchors that resolve', () => {
    expectNone(pages.flatMap((page) => brokenLinks(page, pages)));
  });

  for (const entry of ['core', 'opentelemetry']) {
    it(`has a doc comment on every public symbol of ${entry}`, () => {
      const dist = join(root, 'dist');
      const isOurs = (file) => file.startsWith(dist);
      expectNone(undocumented(program, join(dist, entry, 'index.d.ts'), isOurs));
    });
  }

  it('would be told of each kind of fault, by page and line', () => {
    const places = (problems) => problems.map((problem) => problem.split(': ')[0]);
    expect(places(errors.filter(isFaulty))).to.deep.equal(['faulty.md:7']);
    expect(places(uncheckedBlocks(faulty))).to.deep.equal(['faulty.md:13', 'faulty.md:16']);
    expect(brokenLinks(faulty, [faulty])).to.deep.equal([
      'faulty.md:3: #nowhere leads nowhere',
      'faulty.md:3: absent.md leads nowhere',
    ]);
    const sample = program.getRootFileNames().find(isFaulty);
    expect(undocumented(program, sample, isFaulty)).to.have.members(['Described.bare', 'bare']);
  });
});
