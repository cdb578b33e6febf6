import Table from 'cli-table3';
import type { Section } from './sections.js';

export function asText({ title, head, rows, lines }: Section): string {
  const table = new Table({ head, style: { head: [], border: [], compact: true } });
  table.push(...rows);
  const body = rows.length > 0 ? [table.toString()] : [];
  return [title, ...body, ...lines.map((line) => `  ${line}`), ''].join('\n');
}

export function asMarkdown({ title, head, rows, lines }: Section): string {
  const escape = (text: string): string => text.replace(/[\\|*_`<[]/g, '\\$&');
  const table = [head, head.map(() => '---'), ...rows].map(
    (cells) => `| ${cells.map(escape).join(' | ')} |`,
  );
  const list = lines.map((line) => `- ${escape(line)}`);
  const blocks = [[`### ${title}`], rows.length > 0 ? table : [], list];
  return blocks.flatMap((block) => (block.length > 0 ? `${block.join('\n')}\n` : [])).join('\n');
}
