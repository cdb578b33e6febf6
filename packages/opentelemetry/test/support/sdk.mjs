import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-node';

class OnDemandReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

export function createSdk() {
  const exporter = new InMemorySpanExporter();
  const reader = new OnDemandReader();
  return {
    tracerProvider: new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }),
    meterProvider: new MeterProvider({ readers: [reader] }),
    spans: (kind) =>
      exporter.getFinishedSpans().filter(({ name }) => name.startsWith(`leasehold.${kind ?? ''}`)),
    async points(name) {
      const { resourceMetrics } = await reader.collect();
      return resourceMetrics.scopeMetrics
        .flatMap((scope) => scope.metrics)
        .filter(({ descriptor }) => descriptor.name.startsWith(`leasehold.${name ?? ''}`))
        .flatMap(({ dataPoints }) => dataPoints);
    },
  };
}
