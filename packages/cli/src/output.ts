// Control characters drive a terminal; format characters and separators reorder or hide text.
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** The escapes are JSON's, so that JSON stays valid and keeps its meaning. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) =>
    character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );
}

/** A name as it is, or as a JSON string if it would otherwise be unclear where it ends. */
export function showName(name: string): string {
  return /^[^\s"\\\p{C}]+$/u.test(name) ? name : printable(JSON.stringify(name));
}

let isWatchingStdout = false;
let hasStdoutFailed = false;

/** Whether anything more that is printed can be read. */
export const canPrint = (): boolean => !hasStdoutFailed;

export function print(line: string): void {
  if (!isWatchingStdout) {
    isWatchingStdout = true;
    process.stdout.on('error', (error: NodeJS.ErrnoException) => {
      hasStdoutFailed = true;
      // A reader such as `head` has seen enough.
      if (error.code === 'EPIPE') return;
      warn(`Cannot write the output: ${error.message}.`);
      process.once('exit', () => (process.exitCode ||= 1));
    });
  }
  if (canPrint() && process.stdout.writable) process.stdout.write(`${printable(line)}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value));
}

export function printTable(rows: readonly (readonly string[])[]): void {
  const widths: number[] = [];
  for (const row of rows) {
    // One very long name must not widen every line.
    row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, Math.min(cell.length, 60))));
  }
  for (const row of rows) {
    const cells = row.map((cell, at) => cell.padEnd(widths[at] as number));
    print(cells.join('  ').trimEnd());
  }
}

export function warn(message: string): void {
  console.error('leasehold: %s', printable(message));
}
