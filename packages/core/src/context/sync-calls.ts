/**
 * The lock calls that were made in one synchronous run of code. Their callers begin to await in
 * that same run, which tells them from code that awaits the same promises later.
 */
export class SyncCalls {
  private readonly lockIds: string[];
  private distinct: Set<string> | undefined = undefined;

  constructor(lockId: string) {
    this.lockIds = [lockId];
  }

  add(lockId: string): void {
    if (this.lockIds.at(-1) !== lockId) this.lockIds.push(lockId);
  }

  /** Call this only after the run. Few runs are ever asked, so the set is built on demand. */
  hasCalled(lockId: string): boolean {
    return (this.distinct ??= new Set(this.lockIds)).has(lockId);
  }
}
