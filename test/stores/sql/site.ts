import { createLocks } from '../../../src/index.ts';
import type { Dialect } from '../../../src/stores/sql/dialect.ts';
import { SqlLink } from '../../../src/stores/sql/sql-link.ts';
import { Probe } from '../../../src/testing/probe.ts';

/** One database, for the tests that all three share. */
export interface Site {
  readonly url: string;
  dialect(table: string, context): Dialect;
  query(sql: string): Promise<Record<string, unknown>[]>;
}

let tables = 0;

/** A table that no other test uses, and instances on it that close with the test. */
export function stage(site: Site, onTestFinished) {
  const table = `locks_${++tables}`;
  /** `alter` gives the parts of the dialect to replace. */
  const store = (alter = (_dialect: Dialect): Partial<Dialect> => ({})) => ({
    open(context) {
      const dialect = site.dialect(table, context);
      return new SqlLink({ ...dialect, ...alter(dialect) }, context);
    },
  });
  return {
    table,
    open(alter?: Parameters<typeof store>[0], options = {}) {
      const locks = createLocks(store(alter), { ttlMs: 30_000, ...options });
      onTestFinished(() => locks.close({ timeoutMs: 0 }));
      return locks;
    },
    probe(alter?: Parameters<typeof store>[0]) {
      const probe = new Probe(store(alter), 'probe', 60_000);
      onTestFinished(() => probe.close());
      return probe;
    },
    /** The dialect of a table that exists. */
    async dialect(): Promise<Dialect> {
      let found: Dialect;
      await this.probe((own) => {
        found = own;
        return {};
      }).link.ready();
      return found;
    },
    keys: async () => (await site.query(`SELECT name FROM ${table} ORDER BY name`)).map(({ name }) => String(name)),
  };
}

/** Holds back the calls of a function, from `shut` until `open`. */
export function gate() {
  let opened: Promise<void> | undefined;
  const self = {
    reached: false,
    open: () => {},
    shut() {
      opened = new Promise((resolve) => {
        self.open = resolve;
      });
    },
    before:
      (call) =>
      async (...args) => {
        self.reached ||= opened !== undefined;
        await opened;
        return call(...args);
      },
  };
  return self;
}

export const range = (count: number) => Array.from({ length: count }, (_, index) => index);
