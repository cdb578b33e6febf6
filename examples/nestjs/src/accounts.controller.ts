import { Controller, Get, Inject, Param, ParseIntPipe, Post, Query } from '@nestjs/common';
import { type Client, Locked } from 'leasehold';
import { accountLock, AccountsService } from './accounts.service.js';
import { LEASEHOLD } from './leasehold.module.js';

@Controller('accounts/:id')
export class AccountsController {
  constructor(
    private readonly accounts: AccountsService,
    @Inject(LEASEHOLD) private readonly leasehold: Client,
  ) {}

  // A route can be locked too, with the decorators in either order.
  @Locked(accountLock, { wait: 20_000 })
  @Get()
  show(@Param('id') id: string): Promise<{ balance: number }> {
    return Promise.resolve({ balance: this.accounts.balance(id) });
  }

  @Post('deposits')
  async deposit(
    @Param('id') id: string,
    @Query('amount', ParseIntPipe) amount: number,
    @Query('clearingTime', new ParseIntPipe({ optional: true })) clearingTime = 0,
  ): Promise<{ balance: number }> {
    return { balance: await this.accounts.deposit(id, amount, clearingTime) };
  }
}
