import { readdirSync } from 'node:fs';
import type { Fixture } from '../support/fixture.ts';

const FOLDER = new URL('../support/stores/', import.meta.url);

/** Every store that several processes can share. */
export async function allFixtures(): Promise<Fixture[]> {
  const modules = await Promise.all(readdirSync(FOLDER).map((file) => import(new URL(file, FOLDER).href)));
  return modules.flatMap(Object.values).filter((each) => each?.start && each.name && each.name !== 'memory');
}
