// One client of the fault run. It writes its history synchronously, so that a kill loses nothing that was on record.
import { openSync, writeSync } from 'node:fs';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { lanesOf } from './lanes.js';
import { seeded } from './seeded.js';

const EXPECTED = ['LOCK_LOST', 'LOCK_TIMEOUT', 'STORE_UNAVAILABLE'];
const SAMPLE_MS = 20;

const { url, redirects, options, file, seed, handOver, gentle, library, only } = JSON.parse(process.argv[2]);
if (redirects) {
  const dial = net.createConnection;
  net.createConnection = (to, ...rest) => dial({ ...to, port: redirects[to.port] ?? to.port }, ...rest);
}
const { connect } = await import(library);
const history = openSync(file, 'a');
const now = () => Number(process.hrtime.bigint() / 1000n) / 1000;
const write = (...fields) => writeSync(history, `${JSON.stringify(fields)}\n`);
const note = (type, detail) => write('note', now(), type, detail);

let locks;
while (!locks) {
  locks = await connect(url, { ...options, reentrant: true }).catch((error) => {
    if (error.code !== 'STORE_UNAVAILABLE') throw error;
    return sleep(50);
  });
}
locks.on('lost', ({ name, error }) => note('lost', `${name} ${error.reason}`));
locks.on('warning', ({ code, message }) => note(code, message));

let grants = 0;
const running = new Set();

/**
 * A hold is on record for as long as its holder was promised it: each sample extends it by the lock's `remainingMs`,
 * which is what stands if the process is then frozen or killed. The clock is read first, so a stall only shortens it.
 */
async function hold(lock, { name = lock.name, token = lock.token, mode, weight = 1, limit = 1 } = {}, work) {
  const from = now();
  let to = from + lock.remainingMs;
  if (to === from) return work();
  const number = ++grants;
  const record = (end) => write('hold', number, name, weight, mode === 'shared' ? 0 : limit, token, from, end);
  let recorded;
  const sample = () => {
    const at = now();
    const leftMs = lock.remainingMs;
    if (leftMs > 0) to = at + leftMs;
    if (!(Math.abs(to - recorded) < 1)) record(to);
    recorded = to;
  };
  running.add(sample);
  try {
    return await work();
  } finally {
    running.delete(sample);
    const at = now();
    record(lock.remainingMs > 0 ? at : Math.min(at, to));
  }
}
setInterval(() => {
  for (const sample of running) sample();
}, SAMPLE_MS);

const questions = [];
const ask = (...question) =>
  new Promise((resolve) => {
    questions.push(resolve);
    process.send({ question });
  });
const wallClock = Date.now;
process.on('message', ({ stepMs, answer }) => {
  if (stepMs === undefined) questions.shift()(answer);
  else Date.now = () => wallClock() + stepMs;
});

/** When a call of each lane last succeeded. */
const progress = {};
setInterval(() => process.send({ grants, progress }), 50);

async function repeat(lane, call) {
  progress[lane] = 0;
  for (;;) {
    try {
      await call();
      progress[lane] = now();
    } catch (error) {
      if (!EXPECTED.includes(error.code) && error.name !== 'TimeoutError')
        note('unexpected', `${lane}: ${error.stack}`);
      else if (error.code === 'STORE_UNAVAILABLE') errors.set(lane, error.message);
      await sleep(10);
    }
  }
}
const errors = new Map();
setInterval(() => {
  for (const [lane, message] of errors) note('unavailable', `${lane}: ${message}`);
  errors.clear();
}, 500);

const lanes = lanesOf({ locks, hold, note, ask, random: seeded(seed), ttlMs: options.ttlMs, handOver, gentle });
for (const [lane, calls] of Object.entries(lanes)) {
  if (!only || only.includes(lane)) for (const call of calls) repeat(lane, call);
}
