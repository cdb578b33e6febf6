import type { ServerResponse } from 'node:http';
import { type ArgumentsHost, Catch, type ExceptionFilter } from '@nestjs/common';
import { type ErrorCode, LeaseholdError } from 'leasehold';

const WORTH_RETRYING: ErrorCode[] = ['LOCK_TIMEOUT', 'CLIENT_CLOSED', 'REDIS_UNAVAILABLE'];

/** Tells the caller whether to try again later, or on another replica. */
@Catch(LeaseholdError)
export class LockErrorFilter implements ExceptionFilter {
  catch({ code }: LeaseholdError, host: ArgumentsHost): void {
    host
      .switchToHttp()
      .getResponse<ServerResponse>()
      .writeHead(WORTH_RETRYING.includes(code) ? 503 : 500, { 'content-type': 'application/json' })
      .end(JSON.stringify({ code }));
  }
}
