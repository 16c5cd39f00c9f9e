// Three workers, of which one leads at a time. When the leader steps down, the next takes over.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'lockstead';

await using locks = await connect(process.env.LOCKSTEAD_URL ?? 'memory:');

async function worker(name: string): Promise<void> {
  const retire = new AbortController();
  await locks.lead('scheduler', { signal: retire.signal, meta: { name } }, async (lock) => {
    const { holders } = await locks.inspect('scheduler');
    console.log(`${name} leads, and anyone can see ${JSON.stringify(holders[0].meta)}`);
    // In a service, SIGTERM would do this.
    setTimeout(() => retire.abort(), 50);
    // The signal aborts on stepping down, and also if the lock is lost: then `lead` campaigns again.
    while (!lock.signal.aborted) await sleep(10); // Schedule something.
    console.log(`${name} steps down`);
  });
}

await Promise.all(['worker 1', 'worker 2', 'worker 3'].map(worker));
