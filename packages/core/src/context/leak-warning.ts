import { quote } from '../util/quote.js';

// Names can be endless, and by then the point is made.
const MOST_WARNINGS = 100;

const warned = new Set<string>();

/** A re-entry outlived the level that it inherited, so it was probably another caller's. */
export function warnOfLeak(name: string): void {
  if (warned.has(name) || warned.size >= MOST_WARNINGS) return;
  warned.add(name);
  const message =
    `A call re-entered ${quote(name)} and outlived the hold that it inherited. If a queue, a timer ` +
    "or an emitter ran one caller's job under another's hold, both were inside at once. Use " +
    "createClient({ reentry: 'explicit' }) with the { hold } option, or start such jobs in " +
    'client.thread().';
  process.emitWarning(message, { type: 'LeaseholdWarning', code: 'LEASEHOLD_INHERITED_HOLD' });
}
