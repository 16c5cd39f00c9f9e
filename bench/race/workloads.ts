import type { Workload } from './job.ts';

export const serial: Workload = { name: 'serial', processes: 1, callers: 1, names: 'fresh' };
export const spread: Workload = { name: 'spread', processes: 1, callers: 256, names: 'fresh' };
export const hot: Workload = { name: 'hot', processes: 4, callers: 16, names: 'one' };
export const hotWithWork: Workload = { ...hot, name: 'hot with work', work: 'counter' };
export const relay: Workload = { ...hotWithWork, name: 'relay', callers: 1 };
export const sale: Workload = { ...hotWithWork, name: 'sale', callers: 250, burst: true };
