import { measureStartup } from '../startup.ts';
import { reporting, type Suite } from './suite.ts';

export const startup: Suite = {
  stores: ['redis'],
  async run({ site, pastGrace }, { quick }, results) {
    await pastGrace;
    const url = quick ? `${site.url}?recoveryGraceMs=${site.options.recoveryGraceMs}` : site.url;
    await reporting('startup', results, async () => void results.readings.push(...(await measureStartup(url))));
  },
};
