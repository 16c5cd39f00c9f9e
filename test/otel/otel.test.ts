import { setTimeout as sleep } from 'node:timers/promises';
import { context, SpanStatusCode } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { expect, test } from 'vitest';
import { createLocks, memoryStore } from '../../src/index.ts';
import { instrument } from '../../src/otel/index.ts';

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

class OnDemandReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

function observe() {
  const exporter = new InMemorySpanExporter();
  const reader = new OnDemandReader();
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  const locks = createLocks(memoryStore());
  return {
    locks,
    tracer: tracerProvider.getTracer('test'),
    stop: instrument(locks, { tracerProvider, meterProvider: new MeterProvider({ readers: [reader] }) }),
    spans: (name) => exporter.getFinishedSpans().filter((span) => span.name === name),
    async points(name) {
      const metrics = (await reader.collect()).resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
      const points = metrics.find(({ descriptor }) => descriptor.name === name)?.dataPoints ?? [];
      return points.map(({ attributes, value }) => ({ attributes, value }));
    },
  };
}

const msOf = ({ duration: [seconds, nanoseconds] }) => seconds * 1000 + nanoseconds / 1e6;
const EXCLUSIVE = { 'lockstead.mode': 'exclusive' };

test("a wait and a hold are children of the caller's span, not of whoever handed the lock over", async () => {
  const { locks, tracer, spans, points } = observe();
  const call = (name) =>
    tracer.startActiveSpan(name, async (span) => {
      const token = await locks.withLock('car', (lock) => sleep(50, lock.token));
      return { parent: span.spanContext().spanId, token };
    });
  const calls = await Promise.all([call('first'), call('second')]);

  const [waits, holds] = [spans('lockstead.wait'), spans('lockstead.hold')];
  for (const each of [waits, holds]) {
    expect(each.map((span) => span.parentSpanContext.spanId)).toEqual(calls.map(({ parent }) => parent));
  }
  expect(holds[1].attributes).toEqual({ ...EXCLUSIVE, 'lockstead.name': 'car', 'lockstead.token': calls[1].token });
  for (const span of [waits[1], ...holds]) expect(msOf(span)).toBeGreaterThan(45);
  const [{ value: held }] = await points('lockstead.hold.duration');
  const [{ value: waited }] = await points('lockstead.wait.duration');
  expect([held.count, waited.count]).toEqual([2, 2]);
  for (const seconds of [held.min, waited.max]) expect(seconds).toSatisfy((value) => value > 0.045 && value < 30);
});

test('timeouts and losses are counted, and fail their spans', async () => {
  const { locks, spans, points } = observe();
  const lock = await locks.acquire('car');
  await expect(locks.acquire('car', { waitMs: 10 })).rejects.toThrow('held by');
  await locks.revoke('car');
  await lock.release();

  const timedOut = { ...EXCLUSIVE, 'error.type': 'LOCK_TIMEOUT' };
  const revoked = { ...EXCLUSIVE, 'lockstead.loss.reason': 'revoked' };
  expect(await points('lockstead.timeouts')).toEqual([{ attributes: timedOut, value: 1 }]);
  expect(await points('lockstead.losses')).toEqual([{ attributes: revoked, value: 1 }]);
  expect(await points('lockstead.hold.duration')).toMatchObject([{ value: { count: 1 } }]);
  expect(spans('lockstead.wait')[1]).toMatchObject({ attributes: timedOut, status: { code: SpanStatusCode.ERROR } });
  expect(spans('lockstead.hold')).toMatchObject([{ attributes: revoked, status: { code: SpanStatusCode.ERROR } }]);
});

test('many names make one time series', async () => {
  const { locks, points } = observe();
  await locks.withLock(
    Array.from({ length: 50 }, (_, index) => `car:${index}`),
    () => {},
  );
  for (const metric of ['lockstead.wait.duration', 'lockstead.hold.duration']) {
    expect(await points(metric)).toEqual([{ attributes: EXCLUSIVE, value: expect.objectContaining({ count: 50 }) }]);
  }
});

test('stopping ends the open spans, and reports nothing more', async () => {
  const { locks, spans, stop } = observe();
  const lock = await locks.acquire('a');
  stop();
  await lock.release();
  await locks.withLock('b', () => {});
  expect([spans('lockstead.wait').length, spans('lockstead.hold').length]).toEqual([1, 1]);
});

test('an SDK that throws harms no lock', async () => {
  const locks = createLocks(memoryStore());
  const warnings = [];
  const onStart = () => {
    throw new Error('broken exporter');
  };
  instrument(locks, { tracerProvider: new BasicTracerProvider({ spanProcessors: [{ onStart }] }) });
  locks.on('warning', ({ message }) => warnings.push(message));
  expect(await locks.withLock('a', (lock) => lock.held)).toBe(true);
  expect(warnings).toEqual([expect.stringContaining('broken exporter')]);
});
