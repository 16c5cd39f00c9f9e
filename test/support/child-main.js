// The far side of child.ts: runs the functions that it is sent, against one Locks instance.
import { connect } from 'lockstead';

const now = () => Number(process.hrtime.bigint()) / 1e6;
const emit = (type, detail) => process.connected && process.send({ event: { type, at: now(), ...detail } });
const [url, options] = JSON.parse(process.argv[2]);

const locks = await connect(url, options);
for (const type of ['acquired', 'released', 'lost']) {
  locks.on(type, ({ name, lock, error }) => emit(type, { name, token: lock.token, reason: error?.reason }));
}
locks.on('warning', (warning) => emit('warning', warning));
const scope = { locks, held: new Map(), emit, now };

process.on('message', async ({ call, source, args }) => {
  try {
    process.send({ call, value: await new Function(`return ${source}`)()(scope, ...args) });
  } catch (error) {
    process.send({ call, error: { name: error.name, message: error.message, code: error.code, reason: error.reason } });
  }
});
process.send({ call: 0 });
