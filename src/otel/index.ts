import {
  type Attributes,
  type MeterProvider,
  metrics,
  type Span,
  SpanStatusCode,
  type TracerProvider,
  trace,
} from '@opentelemetry/api';
import { checkOptions, wrongType } from '../check.ts';
import type { Locks } from '../locks.ts';
import type { Lock, LockEvents, Mode } from '../types.ts';

export interface InstrumentOptions {
  /** Default: the global one. */
  tracerProvider?: { getTracer(name: string): unknown } | undefined;
  /** Default: the global one, which must be registered by now. */
  meterProvider?: { getMeter(name: string): unknown } | undefined;
}

const SCOPE = 'lockstead';

/** The SDK's own buckets are made for milliseconds, and would put every ordinary wait in the first. */
const SECONDS = {
  unit: 's',
  advice: { explicitBucketBoundaries: [0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10, 60, 300, 3600] },
};

function markFailed(span: Span, error: Error & { code: string }): Span {
  return span.setAttribute('error.type', error.code).setStatus({ code: SpanStatusCode.ERROR, message: error.message });
}

/**
 * Reports an instance's waits and holds as spans and metrics, until the function that it returns is called. Names go
 * on spans only: as a metric's attribute, each would be a time series of its own.
 */
export function instrument(locks: Locks, options: InstrumentOptions = {}): () => void {
  if (typeof locks?.on !== 'function') throw wrongType('locks', 'what connect or createLocks gives', locks);
  const { tracerProvider = trace, meterProvider = metrics } = checkOptions(options, [
    'tracerProvider',
    'meterProvider',
  ]);
  const tracer = (tracerProvider as TracerProvider).getTracer(SCOPE);
  const meter = (meterProvider as MeterProvider).getMeter(SCOPE);
  const waits = meter.createHistogram('lockstead.wait.duration', { ...SECONDS, description: 'Time spent waiting' });
  const holds = meter.createHistogram('lockstead.hold.duration', { ...SECONDS, description: 'Time spent holding' });
  const timeouts = meter.createCounter('lockstead.timeouts', { unit: '{wait}', description: 'Waits that ran out' });
  const losses = meter.createCounter('lockstead.losses', { unit: '{lock}', description: 'Locks lost while held' });
  const holding = new Map<Lock, Span>();

  /** A wait's span is made when the wait has ended: that is when its event comes, in the caller's context. */
  function recordWait(name: string, waitedMs: number, labels: Attributes): Span {
    waits.record(waitedMs / 1000, labels);
    const attributes = { ...labels, 'lockstead.name': name };
    return tracer.startSpan('lockstead.wait', { startTime: new Date(Date.now() - waitedMs), attributes });
  }

  /** A hold ends at its loss or its release, whichever comes first. */
  function endHold({ lock, mode, heldMs, error }: LockEvents['released'] & Partial<LockEvents['lost']>): void {
    const span = holding.get(lock);
    if (!span) return;
    holding.delete(lock);
    holds.record(heldMs / 1000, labelsOf(mode));
    if (error) markFailed(span, error).setAttribute('lockstead.loss.reason', error.reason);
    span.end();
  }

  function onAcquired({ name, lock, mode, waitedMs }: LockEvents['acquired']): void {
    recordWait(name, waitedMs, labelsOf(mode)).end();
    const attributes = { ...labelsOf(mode), 'lockstead.name': name, 'lockstead.token': lock.token };
    holding.set(lock, tracer.startSpan('lockstead.hold', { attributes }));
  }

  function onTimeout({ name, mode, waitedMs, error }: LockEvents['timeout']): void {
    const labels = { ...labelsOf(mode), 'error.type': error.code };
    timeouts.add(1, labels);
    markFailed(recordWait(name, waitedMs, labels), error).end();
  }

  function onLost(event: LockEvents['lost']): void {
    losses.add(1, { ...labelsOf(event.mode), 'lockstead.loss.reason': event.error.reason });
    endHold(event);
  }

  const listen = (how: 'on' | 'off') => {
    locks[how]('acquired', onAcquired)[how]('timeout', onTimeout)[how]('lost', onLost)[how]('released', endHold);
  };
  listen('on');
  return () => {
    listen('off');
    for (const span of holding.values()) span.end();
    holding.clear();
  };
}

function labelsOf(mode: Mode): Attributes {
  return { 'lockstead.mode': mode };
}
