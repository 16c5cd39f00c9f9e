import { inspect } from 'node:util';
import { createClient } from '@redis/client';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { connect, createLocks } from '../../src/index.ts';
import { redisStore } from '../../src/stores/redis/index.ts';
import { pending, soon } from '../../src/testing/wait.ts';
import { newName } from '../suites/stage.ts';
import { makeCertificate } from '../support/certificate.ts';
import { freePort } from '../support/ports.ts';
import { startRedis } from '../support/redis.ts';
import { until } from '../support/until.ts';

const PASSWORD = 's3cret p@ss/word:%';
const options = { recoveryGraceMs: 0, ttlMs: 30_000 };
let server: Awaited<ReturnType<typeof startRedis>>;
let tlsPort: number;
let ca: string;

beforeAll(async () => {
  const { certFile, keyFile, ...rest } = await makeCertificate();
  [tlsPort, ca] = [await freePort(), rest.ca];
  const config = `tls-port ${tlsPort}\ntls-cert-file ${certFile}\ntls-key-file ${keyFile}\ntls-auth-clients no`;
  server = await startRedis({ password: PASSWORD, config });
});
afterAll(() => server.stop());

const login = (user = '', password = PASSWORD) => `${user}:${encodeURIComponent(password)}@127.0.0.1`;
const urlAs = (user?: string, password?: string) => `redis://${login(user, password)}:${server.port}`;
const addUser = (user: string, rules: string) =>
  server.send('ACL', 'SETUSER', user, 'on', `>${PASSWORD}`, ...rules.split(' '));

async function open(url: string, more = {}) {
  const locks = await connect(url, { ...options, ...more });
  onTestFinished(() => locks.close({ timeoutMs: 0 }));
  return locks;
}

/** Exclusion, and a wake-up, which takes a second connection with the same credentials. Gives the warnings' codes. */
async function expectHandOff(first, second): Promise<string[]> {
  const [name, warnings] = [newName(), []];
  for (const locks of [first, second]) locks.on('warning', ({ code }) => warnings.push(code));
  const lock = await first.acquire(name);
  const waiter = pending(second.withLock(name, () => {}));
  await until(async () => (await first.inspect(name)).waiters.length === 1);
  await lock.release();
  await soon(waiter);
  return warnings;
}

async function expectRefusal(attempt: Promise<unknown>, said: RegExp): Promise<void> {
  const error = await soon(attempt.catch((error) => error));
  expect(error).toMatchObject({ code: 'STORE_UNAVAILABLE', message: expect.stringMatching(said) });
  expect(inspect(error, { depth: 10, showHidden: true })).not.toContain('s3cret');
}

test('a password, with characters that a URL must escape', async () => {
  expect(await expectHandOff(await open(urlAs()), await open(urlAs()))).toEqual([]);
});

test('wrong or missing credentials fail at once, and are not repeated in the error', async () => {
  await expectRefusal(open(urlAs('', 's3cret but wrong')), /password|WRONGPASS/i);
  await expectRefusal(open(urlAs('nobody')), /password|WRONGPASS/i);
  await expectRefusal(open(`redis://127.0.0.1:${server.port}`), /password|auth/i);
});

test("an ACL user that has only the locks' keys and channels", async () => {
  await addUser('narrow', '~lock:* resetchannels &lockstead:* +@all -@dangerous +info');
  const narrow = () => open(urlAs('narrow'), { recoveryGraceMs: 1_000 });
  const warnings = await expectHandOff(await narrow(), await narrow());
  expect(warnings.filter((code) => code !== 'RECOVERY_GRACE')).toEqual([]);
});

test('a user with no channels is warned, and its waiters still enter', async () => {
  await addUser('deaf', '~* resetchannels +@all');
  const locks = await connect(urlAs('deaf'), options);
  onTestFinished(() => locks.close());
  // A listener that is added after the refusal still hears of it.
  await until(async () => (await server.send('ACL', 'LOG')).flat().includes('deaf'));
  const warnings = [];
  locks.on('warning', ({ code }) => warnings.push(code));
  await expectHandOff(await open(urlAs('deaf')), locks);
  await expectHandOff(await open(urlAs()), locks);
  await until(() => locks.inspect('x').then(() => warnings.length));
  expect(warnings).toEqual(['NO_CHANNELS']);
});

test.for([
  ['~* &* +@all -@dangerous', /\+info/],
  ['~* &* +@all -@scripting', /eval/i],
  ['~other:* &* +@all', /key/i],
])('a user with only "%s" is told what is missing', async ([rules, said]) => {
  const user = newName();
  await addUser(user, rules);
  await expectRefusal(
    open(urlAs(user), { recoveryGraceMs: 1_000 }).then((locks) => locks.acquire('x')),
    said,
  );
});

test('a database number keeps its locks apart from the others', async () => {
  const [zero, three, name] = [await open(urlAs()), await open(`${urlAs()}/3`), newName()];
  await expectHandOff(three, await open(`${urlAs()}/3`));
  await three.acquire(name);
  expect(await server.send('EXISTS', `lock:${name}`)).toBe(0);
  expect(await zero.tryAcquire(name)).not.toBe(null);
  await server.send('CLIENT', 'KILL', 'TYPE', 'normal');
  expect((await three.inspect(name)).holders[0].token).toBeLessThan((await zero.inspect(name)).holders[0].token);
  await expectRefusal(open(`${urlAs()}/99`), /DB index|database/i);
});

test('TLS by URL, which checks the certificate', async () => {
  const url = `rediss://${login()}:${tlsPort}`;
  await expectHandOff(await open(urlAs()), await open(url, { tls: { ca } }));
  await expectRefusal(open(url, { ttlMs: 1_500 }), /certificate/);
});

test.for([
  ['node-redis', (url) => createClient({ url, socket: { tls: true, ca } }).connect(), 'destroy'],
  ['ioredis', (url) => new Redis(url, { tls: { ca } }), 'disconnect'],
])("TLS, an ACL user and a database number through the user's %s client", async ([, make, end]) => {
  await addUser('app', '~* &* +@all');
  const client = await make(`rediss://${login('app')}:${tlsPort}/2`);
  const locks = createLocks(redisStore(client, { recoveryGraceMs: 0 }), { ttlMs: 30_000 });
  onTestFinished(() => locks.close().then(() => client[end]()));
  expect(await expectHandOff(await open(`${urlAs()}/2`), locks)).toEqual([]);
});
