import * as leasehold from 'leasehold';
import { type Client, createClient, type Hold, Locked } from 'leasehold';
import { instrument } from 'leasehold/opentelemetry';

export class Reports {
  readonly leasehold: Client = createClient();

  @Locked((id: string) => `report:${id}`)
  async build(id: string): Promise<number> {
    instrument(this.leasehold).disable();
    await using hold: Hold = await this.leasehold.getLock(id).lock({ wait: 100 });

    // These fail only if the types are real, and not `any`.
    // @ts-expect-error A time is a number.
    await hold.extend('100');
    // @ts-expect-error It takes a client.
    instrument(hold);
    // @ts-expect-error It is only a type, since the package has no such export at run time.
    void leasehold.Client;

    return this.leasehold.getFencedLock(id).withLock(({ token }) => token);
  }
}

export const options: ConstructorParameters<typeof Client> = [{ keyPrefix: 'shop:' }];
