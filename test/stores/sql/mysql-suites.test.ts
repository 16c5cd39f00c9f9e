import { createPool } from 'mysql2';
import { mysqlStore } from '../../../src/stores/sql/mysql/index.ts';
import { describeConformance, describeRule, describeScenarios } from '../../suites/index.ts';
import { mysql } from '../../support/stores/sql-servers.ts';

describeConformance(mysql, {
  async 'a callback pool with habits of its own'({ url }) {
    const habits = { rowsAsArray: true, namedPlaceholders: true, supportBigNumbers: true, bigNumberStrings: true };
    const pool = createPool({ uri: url, charset: 'latin1', ...habits });
    const modes = "'ANSI,NO_BACKSLASH_ESCAPES' /*M! ',SIMULTANEOUS_ASSIGNMENT' */";
    pool.on('connection', (connection) => connection.query(`SET sql_mode = ${modes}, time_zone = '+09:00'`));
    return { store: mysqlStore(pool, { table: 'app.other' }), close: () => pool.promise().end() };
  },
});
describeRule(mysql);
describeScenarios(mysql);
