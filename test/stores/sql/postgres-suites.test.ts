import pg from 'pg';
import { postgresStore } from '../../../src/stores/sql/postgres/index.ts';
import { describeConformance, describeRule, describeScenarios } from '../../suites/index.ts';
import { startPgBouncer } from '../../support/postgres.ts';
import { postgres } from '../../support/stores/sql-servers.ts';

describeConformance(postgres, {
  async 'a pool whose transactions are serializable'({ url }) {
    const pool = new pg.Pool({ connectionString: url, options: '-c default_transaction_isolation=serializable' });
    return { store: postgresStore(pool, { table: 'public.Other' }), close: () => pool.end() };
  },
  async 'PgBouncer in transaction mode'({ url }) {
    const bouncer = await startPgBouncer(Number(new URL(url).port));
    const pool = new pg.Pool({ connectionString: bouncer.url });
    return { store: postgresStore(pool), close: () => pool.end().then(bouncer.stop) };
  },
});
describeRule(postgres);
describeScenarios(postgres);
