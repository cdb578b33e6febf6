import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable } from '@nestjs/common';
import { type Client, Locked } from 'leasehold';
import { LEASEHOLD } from './leasehold.module.js';

export const accountLock = (id: string): string => `account:${id}`;

@Injectable()
export class AccountsService {
  // Stands in for a database.
  private readonly balances = new Map<string, number>();

  // @Locked finds the client in the `leasehold` property.
  constructor(@Inject(LEASEHOLD) private readonly leasehold: Client) {}

  balance(id: string): number {
    return this.balances.get(id) ?? 0;
  }

  @Locked(accountLock, { wait: 20_000 })
  async deposit(id: string, amount: number, clearingTime: number): Promise<number> {
    await sleep(clearingTime, undefined, { signal: Locked.hold().signal });
    // These calls re-enter, so nobody sees the deposit without its fee.
    await this.add(id, amount);
    return this.add(id, -1);
  }

  @Locked(accountLock, { wait: 20_000 })
  async add(id: string, amount: number): Promise<number> {
    const balance = this.balance(id) + amount;
    await sleep(5);
    this.balances.set(id, balance);
    return balance;
  }
}
