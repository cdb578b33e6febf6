import type { Activity } from '@leasehold/core/dist/internal.js';
import { showName } from '../output.js';
import type { Ruler } from './ruler.js';

const GAP = '  ';
// A longer text gets more room only after every other column has had its share.
const FAIR_SHARE = 32;

interface Column {
  readonly title: string;
  /** On a narrow terminal, the columns with the highest rank go first. */
  readonly rank: number;
  /** The fewest cells that its text may be cut to. Without this it is never cut. */
  readonly least?: number;
  readonly isNumber?: boolean;
  text(row: Activity): string | undefined;
}

function showAge(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  const twoDigits = (number: number): string => String(number).padStart(2, '0');
  if (minutes === 0) return `${seconds}s`;
  if (hours === 0) return `${minutes}m${twoDigits(seconds % 60)}s`;
  if (hours < 24) return `${hours}h${twoDigits(minutes % 60)}m`;
  return `${Math.floor(hours / 24)}d${twoDigits(hours % 24)}h`;
}

const showRate = (rate: number): string => String(rate < 10 ? rate : Math.round(rate));

function showHost({ process, holders }: Activity): string | undefined {
  const more = holders > 1 ? ` +${holders - 1}` : '';
  if (process !== null) return `${showName(process.host)}:${process.pid}${more}`;
  return holders > 0 ? `unknown${more}` : undefined;
}

const COLUMNS: readonly Column[] = [
  { title: 'NAME', rank: 0, least: 12, text: ({ name }) => showName(name) },
  { title: 'WAITERS', rank: 1, isNumber: true, text: ({ waiters }) => String(waiters) },
  { title: 'TURNS/S', rank: 3, isNumber: true, text: (row) => showRate(row.turnsPerSecond) },
  {
    title: 'AGE',
    rank: 2,
    isNumber: true,
    text: ({ age }) => (age === null ? undefined : showAge(age)),
  },
  { title: 'HOST:PID', rank: 4, least: 16, text: showHost },
  {
    title: 'NOTE',
    rank: 5,
    least: 12,
    text: ({ note }) => (note === null ? undefined : showName(note)),
  },
  // Part of an id would be of no use to `unlock --owner`.
  {
    title: 'HOLDER',
    rank: 6,
    text: ({ holder }) => (holder === null ? undefined : showName(holder)),
  },
];

interface Filled {
  readonly column: Column;
  readonly cells: string[];
  /** The cells that its widest text takes. */
  readonly wanted: number;
  width: number;
}

/** Gives out `room` by rank: first the least that each column needs, then more to those that are cut. */
function shareOut(columns: Filled[], room: number): void {
  const byRank = columns.toSorted((a, b) => a.column.rank - b.column.rank);
  const widen = (each: Filled, most: number): void => {
    const more = Math.max(Math.min(Math.min(each.wanted, most) - each.width, room), 0);
    each.width += more;
    room -= more;
  };
  const admit = (each: Filled): boolean => {
    const width = Math.min(each.wanted, each.column.least ?? Infinity);
    const isFirst = each === byRank[0];
    if (!isFirst && width + GAP.length > room) return false;
    each.width = width;
    room -= width + (isFirst ? 0 : GAP.length);
    return true;
  };
  const last = byRank.pop() as Filled;
  const haveAllRoom = byRank.every(admit);
  const shown = byRank.filter(({ width }) => width > 0);
  for (const each of shown) widen(each, FAIR_SHARE);
  if (haveAllRoom) admit(last);
  for (const each of shown) widen(each, Infinity);
}

/** The titles and a line for each row, none of them wider than `room` cells. */
export function layOut(rows: readonly Activity[], room: number, ruler: Ruler): string[] {
  const columns = COLUMNS.map((column): Filled => {
    // A name may be 64 KiB long, and measuring is slow.
    const texts = rows.map((row) => (column.text(row) ?? '-').slice(0, 4 * room).toWellFormed());
    const cells = [column.title, ...texts];
    return { column, cells, wanted: Math.max(...cells.map((cell) => ruler.width(cell))), width: 0 };
  });
  shareOut(columns, room);
  const shown = columns.filter(({ width }) => width > 0);
  return Array.from({ length: rows.length + 1 }, (_, line) => {
    const cells = shown.map(({ column, cells, width }) => {
      const text = ruler.cut(cells[line] as string, width);
      const padding = ' '.repeat(Math.max(width - ruler.width(text), 0));
      return column.isNumber ? padding + text : text + padding;
    });
    return ruler.cut(cells.join(GAP).trimEnd(), room);
  });
}

/** The same for a file or a pipe, where nothing is cut. */
export function cellsOf(rows: readonly Activity[]): string[][] {
  const titles = COLUMNS.map(({ title }) => title);
  return [titles, ...rows.map((row) => COLUMNS.map((column) => column.text(row) ?? '-'))];
}
