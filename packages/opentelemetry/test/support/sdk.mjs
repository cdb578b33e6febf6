import { DataPointType, MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-node';

class OnDemandReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

/** `readerOptions` are those of a `MetricReader`. */
export function createSdk(readerOptions) {
  const exporter = new InMemorySpanExporter();
  const reader = new OnDemandReader(readerOptions);
  async function collect() {
    const { resourceMetrics, errors } = await reader.collect();
    if (errors.length > 0) throw errors[0];
    return resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
  }
  const isGauge = ({ dataPointType }) => dataPointType === DataPointType.GAUGE;
  return {
    collect,
    tracerProvider: new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }),
    meterProvider: new MeterProvider({ readers: [reader] }),
    spans: (kind) =>
      exporter.getFinishedSpans().filter(({ name }) => name.startsWith(`leasehold.${kind ?? ''}`)),
    /** What has been recorded, which leaves out gauges, and counters that are still at 0. */
    async points(name) {
      return (await collect())
        .filter((metric) => !isGauge(metric))
        .filter(({ descriptor }) => descriptor.name.startsWith(`leasehold.${name ?? ''}`))
        .flatMap(({ dataPoints }) => dataPoints)
        .filter(({ value }) => value !== 0);
    },
    /** Each gauge's values, by its name after `leasehold.`. */
    async gauges() {
      const entries = (await collect())
        .filter(isGauge)
        .map(({ descriptor, dataPoints }) => [
          descriptor.name.replace('leasehold.', ''),
          dataPoints.map(({ value }) => value),
        ]);
      return Object.fromEntries(entries);
    },
  };
}
