const { stderr } = process;

/** Shows what is running: one changing line on a terminal, otherwise a line for each scenario. */
export class Progress {
  constructor(private readonly heading: string) {
    if (!stderr.isTTY) stderr.write(`${heading}\n`);
  }

  show(stage: string): void {
    this.clear();
    if (stderr.isTTY) stderr.write(`${this.heading}: ${stage}`.slice(0, stderr.columns - 1));
  }

  clear(): void {
    if (!stderr.isTTY) return;
    stderr.cursorTo(0);
    stderr.clearLine(0);
  }
}
