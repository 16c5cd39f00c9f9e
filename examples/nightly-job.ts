// Every host has the same schedule, and the job runs on one of them. If that one fails, another takes over.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'lockstead';

await using locks = await connect(process.env.LOCKSTEAD_URL ?? 'memory:');

let attempts = 0;

async function sendInvoices(): Promise<number> {
  await sleep(20);
  if (++attempts === 1) throw new Error('the mail server hung up');
  return 42;
}

async function fire(host: string): Promise<void> {
  try {
    // Longer than the hosts' clocks can differ, and shorter than the schedule's period. For a nightly job: an hour.
    const result = await locks.once('nightly-invoices', { keepMs: 5_000 }, sendInvoices);
    console.log(result.ran ? `${host} sent ${result.value} invoices` : `${host} had nothing to do`);
  } catch (error) {
    console.log(`${host} failed: ${(error as Error).message}`);
  }
}

await Promise.all(['host 1', 'host 2', 'host 3'].map(fire));
await fire('host 4, whose clock is late,');
