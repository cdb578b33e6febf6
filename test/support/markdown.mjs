import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parsers } from 'prettier/plugins/markdown';
import { root } from '../../scripts/run.mjs';

const descendants = (node) => [node, ...(node.children ?? []).flatMap(descendants)];

/** A Markdown file, by its path from the repository's root. */
export class Page {
  static async read(path, text = readFileSync(join(root, path), 'utf8')) {
    return new Page(path, descendants(await parsers.markdown.parse(text)));
  }

  constructor(path, nodes) {
    this.path = path;
    this.nodes = nodes;
  }

  /** Its nodes of the given mdast types, each with its `line`. */
  find(...types) {
    return this.nodes
      .filter(({ type }) => types.includes(type))
      .map((node) => ({ ...node, line: node.position.start.line }));
  }

  /** The anchors that GitHub gives its headings. */
  get anchors() {
    const slugs = this.find('heading').map((heading) =>
      descendants(heading)
        .map(({ value }) => value ?? '')
        .join('')
        .toLowerCase()
        .replace(/[^\p{L}\p{N}_ -]/gu, '')
        .replaceAll(' ', '-'),
    );
    return slugs.map((slug, index) => {
      const repeats = slugs.slice(0, index).filter((earlier) => earlier === slug).length;
      return repeats === 0 ? slug : `${slug}-${repeats}`;
    });
  }
}

function markdownUnder(folder) {
  return readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (/^(\.|(node_modules|dist)$)/.test(entry.name)) return [];
    if (entry.isDirectory()) return markdownUnder(path);
    // An API report is no page: its block lists declarations, and is not a sample.
    return path.endsWith('.md') && !path.endsWith('.api.md') ? [path] : [];
  });
}

export const readAllPages = () => Promise.all(markdownUnder('.').map((path) => Page.read(path)));
