import { Keys } from '../protocol/keys.js';
import { Operation } from '../protocol/operation.js';

/** The receipt that stops a late copy of one batch. See void.lua. */
export class LateCopyGuard {
  constructor(
    private readonly id: string,
    private readonly server: { readonly checksSlots: boolean },
    /** One of the batch's attempts to acquire. */
    readonly attempt: Operation<unknown>,
    private readonly mainKey: string,
  ) {}

  /** It needs the name only to share its slot. A proxy keeps it with the first key anyway. */
  get receipt(): string {
    const { id, server, mainKey } = this;
    if (!server.checksSlots) return `leasehold_receipt:${id}`;
    return new Keys('', mainKey, server).receipt(id).toString();
  }

  get operation(): Operation {
    const { script, name } = this.attempt;
    return new Operation(script, 'void', name, [this.mainKey, this.receipt], []);
  }
}
