import { parseAddress } from '../../../src/address.ts';
import { type Fixture, routeTo } from '../fixture.ts';
import { startRedis } from '../redis.ts';

export const redis: Fixture = {
  name: 'redis',
  async start({ graceMs }) {
    const server = await startRedis();
    const options = { recoveryGraceMs: graceMs };
    const outages = {
      async stopped() {
        await server.kill();
        return () => server.restart();
      },
      async frozen() {
        server.freeze();
        return () => server.thaw();
      },
    };
    return {
      url: server.url,
      options,
      async store() {
        const { openStore } = await import('../../../src/stores/redis/open.ts');
        return openStore(parseAddress(server.url), options);
      },
      route: () => routeTo([server.port], ([port]) => `redis://127.0.0.1:${port}`),
      outages,
      faults: outages,
      stop: () => server.stop(),
    };
  },
};
