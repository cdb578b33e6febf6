import { type Linked, List } from '../../util/list.js';

/** A call that waits for others of this process rather than for Redis. */
export interface InLine extends Linked<InLine> {
  line: Line | undefined;
  /** May be called more than once. */
  onTurn(): void;
}

class Line extends List<InLine> {
  constructor(readonly key: unknown) {
    super();
  }
}

/** Calls that take turns, in a line for each thing that they take turns at. */
export class Lines {
  private readonly byKey = new Map<unknown, Line>();

  firstIn(key: unknown): InLine | undefined {
    return this.byKey.size === 0 ? undefined : this.byKey.get(key)?.first;
  }

  join(key: unknown, call: InLine): void {
    call.line = this.byKey.get(key) ?? new Line(key);
    this.byKey.set(key, call.line);
    call.line.push(call);
  }

  /** Returns whether it was in a line. */
  leave(call: InLine): boolean {
    const { line } = call;
    call.line = undefined;
    line?.remove(call);
    if (line?.size === 0) this.byKey.delete(line.key);
    return line !== undefined;
  }

  /** Empties a line, and gives everyone in it a turn now. */
  dismiss(key: unknown): void {
    const calls = this.firstIn(key)?.line?.toArray();
    if (calls === undefined) return;
    for (const call of calls) this.leave(call);
    for (const call of calls) call.onTurn();
  }
}
