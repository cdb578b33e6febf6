// The Nest application. ../../src/nestjs.ts starts it and plays its users.
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type INestApplication, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { AccountsController } from './accounts.controller.js';
import { AccountsService } from './accounts.service.js';
import { LeaseholdModule } from './leasehold.module.js';
import { LockErrorFilter } from './lock-error.filter.js';

const { REDIS_URL, EXAMPLE_PREFIX } = process.env;

@Module({
  imports: [LeaseholdModule.forRoot({ redis: REDIS_URL, keyPrefix: EXAMPLE_PREFIX })],
  controllers: [AccountsController],
  providers: [AccountsService],
})
class AppModule {}

async function main(): Promise<void> {
  const app = await NestFactory.create<INestApplication<Server>>(AppModule, { logger: ['error'] });
  app.useGlobalFilters(new LockErrorFilter());
  app.enableShutdownHooks();
  await app.listen(0, '127.0.0.1');

  process.send?.((app.getHttpServer().address() as AddressInfo).port);
  process.once('disconnect', () => void app.close());
}

void main();
