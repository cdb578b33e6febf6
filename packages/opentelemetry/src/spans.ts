import type { LockEvent } from '@leasehold/core';
import {
  type Attributes,
  context,
  type Context,
  type Span,
  SpanStatusCode,
  type Tracer,
} from '@opentelemetry/api';
import { ending, errorType, notAcquired } from './attributes.js';
import type { Blockers } from './blockers.js';
import type { Listeners } from './listeners.js';

/** Keeps one span open for each lock call: first its wait, then its hold. */
export class Spans {
  // Only `acquiring` is raised in the caller's context, so the parent is remembered from there.
  private readonly calls = new Map<number, { span: Span; parent: Context }>();

  constructor(
    private readonly tracer: Tracer,
    private readonly blockers: Blockers,
  ) {}

  readonly listeners: Listeners = {
    acquiring: (event) => {
      const span = this.start('leasehold.wait', event, context.active());
      if (event.kind !== 'permit') this.blockers.add(span, event);
    },
    acquired: (event) => {
      const parent = this.end(event.callId, ending('acquired'));
      if (parent) this.start('leasehold.hold', event, parent, { 'leasehold.owner': event.owner });
    },
    notAcquired: (event) => this.end(event.callId, notAcquired(event), event.error),
    released: ({ callId, error }) => this.end(callId, ending('released', error), error),
    lost: ({ callId, error }) => this.end(callId, ending('lost', error), error),
    renewalFailed: ({ callId, error }) =>
      this.calls.get(callId)?.span.addEvent('leasehold.renewal_failed', errorType(error)),
  };

  endAll(): void {
    this.blockers.stop();
    for (const callId of this.calls.keys()) this.end(callId, ending('unknown'));
  }

  private start(spanName: string, event: LockEvent, parent: Context, more?: Attributes): Span {
    const { name, kind, note } = event;
    const attributes: Attributes = { 'leasehold.name': name, 'leasehold.kind': kind, ...more };
    if (note !== undefined) attributes['leasehold.note'] = note;
    const span = this.tracer.startSpan(spanName, { attributes }, parent);
    this.calls.set(event.callId, { span, parent });
    return span;
  }

  /** Gives the span's parent, or nothing for a call that began before the instrumentation did. */
  private end(callId: number, attributes: Attributes, error?: unknown): Context | undefined {
    const call = this.calls.get(callId);
    if (call === undefined) return undefined;
    this.calls.delete(callId);
    const { span, parent } = call;
    this.blockers.remove(span);
    span.setAttributes(attributes);
    if (error !== undefined) {
      const { message } = Object(error) as Partial<Error>;
      span.setStatus({ code: SpanStatusCode.ERROR, message });
    }
    span.end();
    return parent;
  }
}
