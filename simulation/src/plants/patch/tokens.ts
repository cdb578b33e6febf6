export type Language = 'js' | 'lua';

export interface Token {
  /**
   * What two pieces of code must share to have the same shape. For a name that the product is free
   * to change, it says only how the name is used: see `isRenamable`.
   */
  readonly shape: string;
  readonly text: string;
  readonly start: number;
  readonly end: number;
}

/** The uses of a name, each of which is renamed apart from the others. */
export const VARIABLE = '<variable>';
export const OWN_MEMBER = '<own member>';
export const MEMBER = '<member>';

export const isRenamable = ({ shape }: Token): boolean =>
  shape === VARIABLE || shape === OWN_MEMBER || shape === MEMBER;

const words = (text: string): ReadonlySet<string> => new Set(text.split(/\s+/));

const SYNTAX = {
  js: {
    keywords:
      words(`async await break case catch class const continue default delete do else extends
      false finally for function if in instanceof let new null of return super switch this throw true
      try typeof void while`),
    builtIns: words(`Array Boolean Error Infinity JSON Map Math NaN Number Object Promise Set String
      globalThis undefined`),
    blank: /\s+|\/\/.*|\/\*[^]*?\*\//y,
    // The compiler writes an imported `f` as `(0, file_js_1.f)` or `file_js_1.f`, and an exported
    // one as `exports.f`. Each is one name here, so that `f` can move to another file.
    name: /\(0, (?:\w+_\d|exports)\.[\w$]+\)|(?:\w+_\d\.|exports\.)?[#A-Za-z_$][\w$]*/y,
    operator: /\.\.\.|\?\.(?!\d)|=>|\+\+|--|[=!]==?|(?:&&|\|\||\?\?|\*\*|<<|>>>?|[-+*/%<>&|^])=?/y,
  },
  lua: {
    keywords: words(`and break do else elseif end false for function if in local nil not or repeat
      return then true until while`),
    builtIns: words('ipairs math pairs pcall redis string table tonumber tostring type unpack'),
    blank: /\s+|--\[\[[^]*?\]\]|--.*/y,
    name: /[A-Za-z_]\w*/y,
    operator: /\.\.\.?|[=~<>]=/y,
  },
} as const;

const NUMBER = /\d[\w]*(?:\.\d\w*)?/y;
const STRING = /'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"/y;
const REGEX = /\/(?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\[\n])+\/[a-z]*/y;

function read(pattern: RegExp, source: string, at: number): string | undefined {
  pattern.lastIndex = at;
  return pattern.exec(source)?.[0];
}

/** Reads a template literal whole, with any that are nested in it. */
function readTemplate(source: string, start: number): string {
  let depth = 0;
  let at = start + 1;
  while (at < source.length && (depth > 0 || source[at] !== '`')) {
    if (source[at] === '`') at += readTemplate(source, at).length;
    else if (source[at] === '\\') at += 2;
    else {
      if (source[at] === '{' && (depth > 0 || source[at - 1] === '$')) depth++;
      if (source[at] === '}' && depth > 0) depth--;
      at++;
    }
  }
  return source.slice(start, at + 1);
}

/** After a value, a slash divides. Anywhere else, it opens a regular expression. */
function endsValue(token: Token | undefined): boolean {
  return token !== undefined && (isRenamable(token) || /^[\d)\]]/.test(token.text));
}

function shapeOfName(name: string, before: readonly Token[], language: Language): string {
  const { keywords, builtIns } = SYNTAX[language];
  const isMember = ['.', '?.'].includes(before.at(-1)?.text ?? '');
  if (!isMember) return keywords.has(name) || builtIns.has(name) ? name : VARIABLE;
  const owner = before.at(-2)?.shape ?? '';
  if (builtIns.has(owner)) return name;
  return owner === 'this' ? OWN_MEMBER : MEMBER;
}

function next(source: string, at: number, before: readonly Token[], language: Language) {
  const syntax = SYNTAX[language];
  const name = read(syntax.name, source, at);
  if (name) return { text: name, shape: shapeOfName(name, before, language) };
  const number = read(NUMBER, source, at);
  if (number) return { text: number, shape: number.replaceAll('_', '') };
  const string = read(STRING, source, at);
  if (string) return { text: string, shape: `'${string.slice(1, -1)}'` };
  const isJs = language === 'js';
  const text =
    (isJs && source[at] === '`' && readTemplate(source, at)) ||
    (isJs && !endsValue(before.at(-1)) && read(REGEX, source, at)) ||
    read(syntax.operator, source, at) ||
    source.charAt(at);
  return { text, shape: text };
}

/** Splits compiled JavaScript or Lua into tokens, without whitespace, comments or trailing commas. */
export function tokenize(source: string, language: Language): Token[] {
  const tokens: Token[] = [];
  for (let start = 0; start < source.length;) {
    const blank = read(SYNTAX[language].blank, source, start);
    if (blank) {
      start += blank.length;
      continue;
    }
    const { text, shape } = next(source, start, tokens, language);
    if (')]}'.includes(text) && tokens.at(-1)?.text === ',') tokens.pop();
    tokens.push({ text, shape, start, end: start + text.length });
    start += text.length;
  }
  return tokens;
}
