import type { Activity, Order } from '@leasehold/core/dist/internal.js';
import { print, printJson, printTable, warn } from '../output.js';
import { loadRuler, type Ruler } from './ruler.js';
import { Screen, sizeOfTerminal } from './screen.js';
import { cellsOf, layOut } from './table.js';

const USUAL_ROWS = 50;
// The heading, the line for an outage, and the titles.
const LINES_ABOVE_ROWS = 3;
const ORDER_BY_KEY: Partial<Record<string, Order>> = { w: 'waiters', a: 'age' };

export interface Table {
  readonly rows: readonly Activity[];
  readonly hasSeenAll: boolean;
  readonly order: Order;
  readonly at: Date;
}

/** Where tables go. */
export interface View {
  /** How many rows it is best given. */
  readonly rows: number;
  show(table: Table): void;
  /** Called instead of `show`, each time that Redis cannot be read. */
  showOutage(message: string): void;
  close?(): void;
}

const timeOf = ({ at }: Table): string => at.toTimeString().slice(0, 8);

function nothingIn({ hasSeenAll }: Table): string {
  if (hasSeenAll) return 'Nothing is held or waited for.';
  return 'No process reports a wait or a long hold. leasehold list searches every key.';
}

/** One table after another, with an outage told once on stderr. */
function stream(write: (table: Table) => void): View {
  let isOut = false;
  return {
    rows: USUAL_ROWS,
    show(table) {
      if (isOut) warn('Redis answers again.');
      isOut = false;
      write(table);
    },
    showOutage(message) {
      if (!isOut) warn(`${message} Trying again.`);
      isOut = true;
    },
  };
}

export function jsonView(): View {
  return stream(({ rows, at }) => rows.forEach((row) => printJson({ ...row, at: at.getTime() })));
}

export async function textView(isOnce: boolean): Promise<View> {
  const ruler = process.stdout.isTTY ? await loadRuler() : undefined;
  return stream((table) => {
    if (!isOnce) print(`${timeOf(table)}, by ${table.order}`);
    if (table.rows.length === 0) print(nothingIn(table));
    else if (ruler === undefined) printTable(cellsOf(table.rows));
    else layOut(table.rows, sizeOfTerminal().columns, ruler).forEach((line) => print(line));
    if (!isOnce) print('');
  });
}

function screenLines(ruler: Ruler, table: Table | undefined, outage = ''): string[] {
  const { columns } = sizeOfTerminal();
  const state = table
    ? `${outage && 'OUT OF DATE '}${timeOf(table)}, by ${table.order}`
    : 'Connecting';
  const rows =
    table?.rows.length === 0 ? [nothingIn(table)] : table ? layOut(table.rows, columns, ruler) : [];
  return [`${state}. Keys: w waiters, a age, q quit`, outage && `${outage} Trying again.`, ...rows];
}

/** The latest table, in place. During an outage the last one stays, and is marked. */
export async function screenView(onOrder: (order: Order) => void): Promise<View> {
  const ruler = await loadRuler();
  const screen = new Screen(ruler, (key) => ORDER_BY_KEY[key] && onOrder(ORDER_BY_KEY[key]));
  let last: Table | undefined;
  screen.show(() => screenLines(ruler, last));
  return {
    get rows() {
      return Math.max(sizeOfTerminal().rows - LINES_ABOVE_ROWS, 1);
    },
    show(table) {
      last = table;
      screen.show(() => screenLines(ruler, table));
    },
    showOutage: (message) => screen.show(() => screenLines(ruler, last, message)),
    close: () => screen.close(),
  };
}
