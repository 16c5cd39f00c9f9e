import { memoryStore } from '../../../src/index.ts';
import type { Fixture } from '../fixture.ts';

export const memory: Fixture = {
  name: 'memory',
  async start() {
    const store = memoryStore();
    return { url: 'memory:', options: {}, store: () => store, async stop() {} };
  },
};
