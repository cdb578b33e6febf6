import { trace } from '@opentelemetry/api';
import { createClient } from 'leasehold';
import { instrument } from 'leasehold/opentelemetry';

const noopTracer = trace.getTracer('unregistered');
const printingTracer = {
  startSpan(name) {
    console.log(name);
    return noopTracer.startSpan(name);
  },
};

const client = createClient({ redis: process.argv[2] });
instrument(client, { tracerProvider: { getTracer: () => printingTracer } });
await client.getLock('traced').withLock(() => {});
await client.close();
