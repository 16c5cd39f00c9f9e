import { parseAddress } from '../../../src/address.ts';
import { type Deployment, type Fixture, outagesOf, routeTo } from '../fixture.ts';
import { startMysql } from '../mysql.ts';
import { startPostgres } from '../postgres.ts';

function deploy(server, load): Deployment {
  const outages = outagesOf(server);
  return {
    url: server.url,
    options: {},
    store: async () => (await load()).openStore(parseAddress(server.url), {}),
    route: () => routeTo([server.port], ([port]) => server.urlAt(port)),
    outages,
    faults: outages,
    stop: () => server.stop(),
  };
}

export const postgres: Fixture = {
  name: 'postgres',
  start: async () =>
    deploy(await startPostgres({ args: ['-N', '300'] }), () => import('../../../src/stores/sql/postgres/open.ts')),
};

export const mysql: Fixture = {
  name: 'mysql',
  start: async () =>
    deploy(
      await startMysql({ args: ['--max-connections=300'] }),
      () => import('../../../src/stores/sql/mysql/open.ts'),
    ),
};
