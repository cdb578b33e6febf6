import { type BeforeApplicationShutdown, type DynamicModule, Inject, Module } from '@nestjs/common';
import { type Client, type ClientOptions, createClient } from 'leasehold';

/** The injection token of the client. */
export const LEASEHOLD = Symbol('leasehold');

@Module({})
export class LeaseholdModule implements BeforeApplicationShutdown {
  constructor(@Inject(LEASEHOLD) private readonly client: Client) {}

  static forRoot(options: ClientOptions): DynamicModule {
    return {
      module: LeaseholdModule,
      global: true,
      providers: [{ provide: LEASEHOLD, useFactory: () => createClient(options) }],
      exports: [LEASEHOLD],
    };
  }

  // The HTTP server is still open in this hook, so both holders and waiters can be answered.
  async beforeApplicationShutdown(): Promise<void> {
    await this.client.close({ drain: 10_000 });
  }
}
