import { runInNewContext } from 'node:vm';
import { expect } from 'chai';
import { PLANTS } from '../dist/plants/catalogue.js';
import { applyEdit } from '../dist/plants/patch/edit.js';
import { plant } from '../dist/plants/plant.js';
import { Lua } from '../dist/redis/lua.js';
import { itFitsAfterRenaming } from './support/renamed-product.mjs';

const js = (text, file = 'a.js') => ({ file, text });
const lua = (script) => js(`exports.default = ${JSON.stringify(script)};`, 'a.lua.js');

function exportOf({ text }) {
  const exports = {};
  runInNewContext(text, { exports, other_js_1: { twice: (number) => 2 * number } });
  return exports.default;
}

describe('an edit of the product', () => {
  const edit = {
    find: 'return «twice(this.total)» - fee;',
    by: 'twice(this.spare) * fee',
    borrow: ['this.spare++'],
  };
  const original = `const twice = (number) => 2 * number;
    class Till { spare = 5; total = 100; add() { this.spare++; }
      left(fee) { return twice(this.total) - fee; } }
    exports.default = new Till().left(3);`;
  const rewritten = `class Box { #reserve = 5; #sum = 100; add() { this.#reserve++; }
      rest(cost) {
        // return twice(this.total) - fee;
        return (0, other_js_1.twice)(
          this.#sum, /* all of it */
        ) - cost;
      } }
    exports.default = new Box().rest(3);`;

  it('follows a move, new names, private members, an import, comments and whitespace', () => {
    for (const module of [js(original), js(rewritten, 'moved/b.js')]) {
      const planted = applyEdit(edit, [js('let unrelated;', 'c.js'), module]);
      expect([exportOf(module), exportOf(planted)]).to.deep.equal([197, 27]);
      expect(planted.file).to.equal(module.file);
    }
  });

  it('does the same in Lua', async () => {
    const engine = await Lua.load();
    const swap = { language: 'lua', find: 'return «most - least» + 1', by: 'least - most' };
    const script = lua('local a, b = 9, 2\nreturn a -- return c - d + 1\n  - b+1');
    const results = [script, applyEdit(swap, [script])].map((module) =>
      engine.run(exportOf(module), [], [], () => null),
    );
    expect(results).to.deep.equal([8, -6]);
  });

  for (const [when, change, code, complaint] of [
    ['the code is gone', {}, 'a(b, 2)', 'fits 0 places'],
    ['two places have its shape', {}, 'a(b, 1); c(d, 1)', 'fits 2 places'],
    ['one name would stand for two', { find: '«f(x, x)»' }, 'a(b, c)', 'fits 0 places'],
    ['two names would stand for one', { find: '«f(x, y)»' }, 'a(b, b)', 'fits 0 places'],
    ['a built-in differs', { find: '«Math.min(x)»' }, 'Math.max(a)', 'fits 0 places'],
    ['only a string has the code', {}, '"a(b, 1)" + `${`a(b, 1)`}` + /a(b, 1)/', 'fits 0 places'],
    ['it uses a name that it has not found', { by: 'y' }, 'a(b, 1)', '`by` uses `y`'],
    ['what it borrows is gone', { borrow: ['y++'] }, 'a(b, 1)', '`y++` fits 0 places'],
    ['it marks nothing to replace', { find: 'f(x, 1)' }, 'a(b, 1)', 'must mark one part'],
    ['it marks part of a token', { find: 'f(x, 1«0»)' }, 'a(b, 10)', 'no code between'],
  ]) {
    it(`is refused if ${when}`, () => {
      const stale = { find: 'f(«x», 1)', by: '0', ...change };
      expect(() => applyEdit(stale, [js(code)])).to.throw(complaint);
    });
  }

  it('is refused by name when it is planted', () => {
    const stale = { find: "«gone('for good')»", by: '' };
    expect(() => plant('stale', stale)).to.throw(/^Cannot plant stale: .* fits 0 places/);
  });
});

describe('each planted bug', () => itFitsAfterRenaming(Object.entries(PLANTS)));
