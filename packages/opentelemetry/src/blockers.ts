import type { Client, LockInfo } from '@leasehold/core';
import type { Attributes, Span } from '@opentelemetry/api';

// By this age Redis has a record of the wait, and of any hold that it started behind.
const LONG_WAIT = 1_300;
// Limits inspections per round: each is several requests, and many long waits mean that Redis is
// busy.
const MOST_LOOKS = 10;

function attributesOf({ owners: [holder], waiters }: LockInfo): Attributes {
  return {
    'leasehold.holder.owner': holder?.id,
    'leasehold.holder.host': holder?.process?.host,
    'leasehold.holder.pid': holder?.process?.pid,
    'leasehold.holder.since': holder?.since ?? undefined,
    'leasehold.holder.note': holder?.note ?? undefined,
    'leasehold.waiters': waiters.processes.reduce((sum, { count }) => sum + count, 0),
  };
}

/** Notes on the span of each long wait who is in its way, and how many wait beside it. */
export class Blockers {
  /** Oldest first. */
  private readonly waits = new Map<Span, { name: string; isToken: boolean; startedAt: number }>();
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly client: Client) {}

  add(span: Span, { name, kind }: { name: string; kind: string }): void {
    if (!span.isRecording()) return;
    this.waits.set(span, { name, isToken: kind === 'token', startedAt: performance.now() });
    this.timer ??= setTimeout(this.look, LONG_WAIT).unref();
  }

  remove(span: Span): void {
    this.waits.delete(span);
  }

  stop(): void {
    clearTimeout(this.timer);
  }

  private readonly look = (): void => {
    const looks = new Map<string, Promise<LockInfo | undefined>>();
    for (const [span, { name, isToken, startedAt }] of this.waits) {
      if (performance.now() - startedAt < LONG_WAIT - 50) break;
      this.waits.delete(span);
      if (looks.size >= MOST_LOOKS && !looks.has(name)) continue;
      const look = looks.get(name) ?? this.client.inspect(name).catch(() => undefined);
      looks.set(name, look);
      void look.then((info) => {
        // A token lock's key may have no prefix, and the name then leads to another lock.
        if (info === undefined || (isToken && info.kind !== 'token')) return;
        if (span.isRecording()) span.setAttributes(attributesOf(info));
      });
    }
    // Run at a fixed pace, which bounds the load on Redis however many are waiting.
    this.timer = this.waits.size > 0 ? setTimeout(this.look, 500).unref() : undefined;
  };
}
