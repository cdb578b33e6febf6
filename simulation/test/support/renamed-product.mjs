import { Script } from 'node:vm';
import { expect } from 'chai';
import { applyEdit } from '../../dist/plants/patch/edit.js';
import { codeIn, readProduct } from '../../dist/plants/patch/product.js';
import { isRenamable } from '../../dist/plants/patch/tokens.js';

const languageOf = ({ file }) => (file.endsWith('.lua.js') ? 'lua' : 'js');
const BLANK = { js: ' /* moved */\n', lua: ' -- moved\n' };

/** No product can rename a plant's own names, or the methods of JavaScript's own classes. */
const mustStay = ({ text }) =>
  /^[$_]/.test(text) || [Array, Map, Promise, Set].some(({ prototype }) => text in prototype);

/** A module in another folder, with every name changed and a comment after every token. */
function disguise(module) {
  const language = languageOf(module);
  const [code] = codeIn([module], language).slice(-1);
  const words = code.tokens.map((token) =>
    isRenamable(token) && !mustStay(token) ? token.text.replace(/[\w$]+\)?$/, 'x$&') : token.text,
  );
  const { text } = code.replacedBy(words.join(BLANK[language]));
  return { file: `/elsewhere${module.file}`, text };
}

const wordsOf = (module) =>
  codeIn([module], languageOf(module)).flatMap(({ tokens }) => tokens.map(({ text }) => text));

/** Expects each edit to make the same change in a product that has been moved and renamed. */
export function itFitsAfterRenaming(edits) {
  it('fits the product, and still does once every file has moved and every name has changed', () => {
    const product = readProduct();
    const disguised = product.map(disguise);
    const misfits = edits.flatMap(([name, edit]) => {
      try {
        const planted = applyEdit(edit, product);
        new Script(planted.text);
        const [actual, expected] = [applyEdit(edit, disguised), disguise(planted)];
        expect(actual.file).to.equal(expected.file);
        expect(wordsOf(actual).join(' ')).to.equal(wordsOf(expected).join(' '));
        return [];
      } catch (error) {
        return `${name}: ${error.message}`;
      }
    });
    expect(misfits, misfits.join('\n')).to.deep.equal([]);
  });
}
