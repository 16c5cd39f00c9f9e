// Friends cut the price of an order: each friend once, and never below the floor. There is a lock for each order, so
// orders do not wait for one another.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'lockstead';

await using locks = await connect(process.env.LOCKSTEAD_URL ?? 'memory:');

const FLOOR = 60;
const orders = Array.from({ length: 200 }, () => ({ price: 100, helpers: [] as string[] }));

function cut(id: number, friend: string): Promise<'cut' | 'already helped' | 'at the floor'> {
  return locks.withLock(`order:${id}`, async () => {
    const { price, helpers } = orders[id];
    if (helpers.includes(friend)) return 'already helped';
    if (price <= FLOOR) return 'at the floor';
    await sleep(1); // A database takes time between the read and the write.
    orders[id] = { price: price - 10, helpers: [...helpers, friend] };
    return 'cut';
  });
}

// Five friends for each order, all at once, and each of them taps twice.
const friends = ['a', 'a', 'b', 'b', 'c', 'c', 'd', 'd', 'e', 'e'];
const answers = await Promise.all(orders.flatMap((_, id) => friends.map((friend) => cut(id, friend))));

const right = orders.filter(({ price, helpers }) => price === FLOOR && new Set(helpers).size === 4);
console.log(`${answers.filter((answer) => answer === 'cut').length} cuts from ${answers.length} taps`);
console.log(`${right.length} of ${orders.length} orders are at ${FLOOR}, cut by four different friends`);
