import type { Call } from '../ledger/call.js';
import type { Belief, Held } from '../ledger/held.js';
import type { Ledger } from '../ledger/ledger.js';
import type { Resource } from '../ledger/resource.js';

/** Records a grant that comes with no `Hold`: its holder trusts it until `end`, or it lets go. */
export function trustLease(
  ledger: Ledger,
  call: Call,
  resource: Resource,
  owner: string,
  end: number,
): Held {
  const beliefUntil = (validUntil: number): Belief => ({
    validUntil,
    stakes: [{ resource, owner, validUntil }],
  });
  const [trusting, over] = [beliefUntil(end), beliefUntil(-Infinity)];
  const state: { held?: Held } = {};
  const look = (): Belief =>
    state.held?.isReleasing || call.thread.process.isClosing ? over : trusting;
  return (state.held = ledger.grant({ call, isRenewed: false, look }));
}
