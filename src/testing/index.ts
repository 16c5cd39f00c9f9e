export { type ConformanceCase, type ConformanceOptions, conformance } from './conformance.ts';
export type { Lack } from './trial.ts';
