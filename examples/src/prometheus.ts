// Serves a client's metrics to Prometheus, and stages the trouble that ../prometheus/alerts.yml is
// for. With PORT set, it goes on serving until it is stopped.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import type { Lock } from 'leasehold';
import { instrument } from 'leasehold/opentelemetry';
import { runExample, type Stage } from './support/stage.js';

const PORT = process.env.PORT?.trim();
const WAITERS = 19;

async function serveMetrics(stage: Stage): Promise<string> {
  const exporter = new PrometheusExporter({ preventServerStart: true, withoutScopeInfo: true });
  instrument(stage.client, { meterProvider: new MeterProvider({ readers: [exporter] }) });

  // In a service, this handler is one more route of the server that it already has.
  const server = createServer((request, response) =>
    exporter.getMetricsRequestHandler(request, response),
  );
  stage.beforeClosing(() => Promise.resolve(server.close().closeAllConnections()));
  await once(server.listen(Number(PORT ?? 0), '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/metrics`;
}

async function loseHold(lock: Lock): Promise<void> {
  const { signal } = await lock.lock();
  await Promise.all([once(signal, 'abort'), lock.forceUnlock()]);
}

async function printMetrics(url: string): Promise<void> {
  const lines = (await (await fetch(url)).text()).split('\n');
  const chosen = /^leasehold_\w+(active|oldest_age|losses_total\{leasehold_kind="lock"\}) /;
  console.log(lines.filter((line) => chosen.test(line)).join('\n'));
}

runExample(async (stage) => {
  const url = await serveMetrics(stage);
  await loseHold(stage.client.getLock('invoice'));

  const report = stage.client.getLock('report');
  const hung = report.withLock(async () => {
    console.log(`One hold was lost, and another hangs with ${WAITERS} calls behind it. See ${url}`);
    await (PORT ? once(process, 'SIGTERM') : sleep(1_500).then(() => printMetrics(url)));
  });
  const waiters = Array.from({ length: WAITERS }, () => report.withLock(() => {}));
  await Promise.all([hung, ...waiters]);
});
