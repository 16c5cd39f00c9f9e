// Transfers between accounts, each under both accounts' locks. Opposite transfers name them in opposite orders, and
// still cannot deadlock.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'lockstead';

await using locks = await connect(process.env.LOCKSTEAD_URL ?? 'memory:');

const balances = [100, 100, 100];

function transfer(from: number, to: number, amount: number): Promise<boolean> {
  return locks.withLock([`account:${from}`, `account:${to}`], async (both) => {
    const [source, target] = [balances[from], balances[to]];
    if (source < amount) return false;
    await sleep(1); // A database takes time between the read and the write.
    both.assertHeld();
    balances[from] = source - amount;
    balances[to] = target + amount;
    return true;
  });
}

const made = await Promise.all(
  Array.from({ length: 60 }, (_, i) => transfer(i % 3, (i + 1 + (i % 2)) % 3, 10 + ((i * 7) % 50))),
);

console.log(`${made.filter(Boolean).length} of ${made.length} transfers made; balances: ${balances.join(', ')}`);
console.log(`total: ${balances.reduce((sum, balance) => sum + balance)}`);
