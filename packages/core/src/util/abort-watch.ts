export interface Abortable {
  cancel(reason: unknown): void;
}

// One listener per signal, however many calls share it: an EventTarget warns at eleven, and takes
// linear time to add each.
const watchers = new WeakMap<AbortSignal, Set<Abortable>>();

function onAbort(this: AbortSignal): void {
  for (const call of [...(watchers.get(this) ?? [])]) call.cancel(this.reason);
}

export function watchAbort(signal: AbortSignal | undefined, call: Abortable): void {
  if (signal === undefined) return;
  const calls = watchers.get(signal);
  if (calls !== undefined) {
    calls.add(call);
    return;
  }
  watchers.set(signal, new Set([call]));
  signal.addEventListener('abort', onAbort);
}

export function unwatchAbort(signal: AbortSignal | undefined, call: Abortable): void {
  if (signal === undefined) return;
  const calls = watchers.get(signal);
  if (!calls?.delete(call) || calls.size > 0) return;
  watchers.delete(signal);
  signal.removeEventListener('abort', onAbort);
}
