import { Keys } from '../protocol/keys.js';
import { Operation } from '../protocol/operation.js';

/**
 * A key, called a receipt, that makes a late copy of one batch do nothing. The batch's script
 * checks for it, and the client writes it if a copy was never answered. See void.lua.
 */
export class LateCopyGuard {
  constructor(
    private readonly id: string,
    private readonly server: { readonly checksSlots: boolean },
    /** One of the batch's attempts to acquire. */
    readonly attempt: Operation<unknown>,
    private readonly mainKey: string,
  ) {}

  /**
   * The key includes the lock's name only where it must share the lock's cluster slot. A proxy
   * routes the whole script by its first key.
   */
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
