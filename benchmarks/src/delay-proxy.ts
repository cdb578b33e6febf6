// A process that relays TCP on loopback and holds back everything the server sends.
// Arguments: host, port, delay. Timers tick in whole milliseconds, so the delay is not split in two.
import { connect, createServer } from 'node:net';
import { listen } from '@leasehold/testkit';

const [host, port, delay] = process.argv.slice(2);

const proxy = createServer({ noDelay: true }, (client) => {
  const server = connect({ host, port: Number(port), noDelay: true });
  client.pipe(server);
  client.on('error', () => undefined).on('close', () => server.destroy());
  server
    .on('data', (chunk) => setTimeout(() => client.write(chunk), Number(delay)))
    .on('error', () => undefined)
    .on('close', () => setTimeout(() => client.end(), Number(delay)));
});

process.on('disconnect', () => process.exit());
void listen(proxy).then((proxyPort) => process.send?.(proxyPort));
