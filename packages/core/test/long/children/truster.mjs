// Trusts a server's certificate on its main thread alone, and blocks under a hold.
import { readFileSync } from 'node:fs';
import tls from 'node:tls';
import { createClient } from '@leasehold/core';

const { name, port, certificate } = JSON.parse(process.argv[2]);
tls.setDefaultCACertificates([readFileSync(certificate, 'utf8')]);
const client = createClient({ redis: `rediss://127.0.0.1:${port}`, watchdogTimeout: 1_500 });
const hold = await client.getLock(name).lock();
Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1_800);
process.send(hold.isValid, () => process.disconnect());
await client.close();
