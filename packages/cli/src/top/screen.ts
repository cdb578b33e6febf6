import { emitKeypressEvents } from 'node:readline';
import { exitCodeOfSignal } from '../failure.js';
import { printable } from '../output.js';
import type { Ruler } from './ruler.js';

const CSI = '\u001b[';
// The terminal's other screen, with no cursor and no wrapping. Leaving it brings back what was there.
const ENTER = `${CSI}?1049h${CSI}?25l${CSI}?7l`;
const LEAVE = `${CSI}?7h${CSI}?25h${CSI}?1049l`;
const HOME = `${CSI}H`;
const ERASE_LINE = `${CSI}2K`;
const ERASE_BELOW = `${CSI}J`;

/** A terminal that reports no size is taken to have the usual one. */
export const sizeOfTerminal = (): { columns: number; rows: number } => ({
  columns: process.stdout.columns || 80,
  rows: process.stdout.rows || 24,
});

/** The whole terminal, until the process ends or `close` is called. */
export class Screen {
  private lines = (): string[] => [];
  private isOpen = true;

  constructor(
    private readonly ruler: Ruler,
    onKey: (key: string) => void,
  ) {
    const { stdin, stdout } = process;
    stdout.write(ENTER);
    stdout.on('resize', () => this.draw());
    process.on('exit', () => this.close());
    // By default these end the process without an `exit` event, and would leave the terminal as it is.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
      process.on(signal, () => process.exit(exitCodeOfSignal(signal)));
    }
    if (!stdin.isTTY) return;
    emitKeypressEvents(stdin.setRawMode(true));
    stdin.on('keypress', (_, { name = '', ctrl }: { name?: string; ctrl?: boolean }) => {
      if (name === 'q' || (ctrl && name === 'c')) process.exit(0);
      onKey(name);
    });
  }

  /** `lines` is asked again whenever the terminal changes its size. */
  show(lines: () => string[]): void {
    this.lines = lines;
    this.draw();
  }

  close(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    process.stdout.write(LEAVE);
    if (process.stdin.isTTY) process.stdin.setRawMode(false).pause();
  }

  private draw(): void {
    if (!this.isOpen) return;
    const { columns, rows } = sizeOfTerminal();
    const lines = this.lines().slice(0, rows);
    const text = lines
      .map((line) => ERASE_LINE + this.ruler.cut(printable(line), columns))
      .join('\r\n');
    // Erasing from the end of a full line would take its last character too.
    process.stdout.write(HOME + text + (lines.length < rows ? `\r\n${ERASE_BELOW}` : ''));
  }
}
