import { measureStartup } from '../startup.ts';
import { reporting, type Suite } from './suite.ts';

export const startup: Suite = {
  stores: ['redis'],
  fullGrace: true,
  async run({ site, pastGrace }, _, results) {
    await pastGrace;
    await reporting('startup', results, async () => void results.readings.push(...(await measureStartup(site.url))));
  },
};
