/** The lock calls of one synchronous run, in which their callers also begin to wait. */
export class SyncCalls {
  private readonly lockIds: string[];
  private distinct: Set<string> | undefined = undefined;

  constructor(lockId: string) {
    this.lockIds = [lockId];
  }

  add(lockId: string): void {
    if (this.lockIds.at(-1) !== lockId) this.lockIds.push(lockId);
  }

  /** For a run that is over. Few are ever asked, so most never pay for a set. */
  hasCalled(lockId: string): boolean {
    return (this.distinct ??= new Set(this.lockIds)).has(lockId);
  }
}
