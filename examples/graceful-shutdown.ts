// On SIGTERM, work that has its lock finishes, work that waits is refused, and the process exits by itself.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, LocksClosedError } from 'lockstead';

const locks = await connect(process.env.LOCKSTEAD_URL ?? 'memory:');

// Keep timeoutMs below the time that your supervisor allows before SIGKILL.
process.once('SIGTERM', async () => {
  console.log('shutting down');
  await locks.close({ timeoutMs: 5_000 });
  console.log('closed');
});

async function handle(job: number): Promise<void> {
  try {
    await locks.withLock('ledger', async ({ signal }) => {
      console.log(`job ${job} started`);
      process.kill(process.pid, 'SIGTERM'); // A deploy begins at the worst moment.
      await sleep(200, undefined, { signal });
      console.log(`job ${job} finished`);
    });
  } catch (error) {
    if (!(error instanceof LocksClosedError)) throw error;
    console.log(`job ${job} goes back on its queue`);
  }
}

await Promise.all([1, 2, 3].map(handle));
