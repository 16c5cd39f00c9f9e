import { fileURLToPath } from 'node:url';
import { compileWithCurator } from '../../test/support/curator.ts';

/** The program and arguments that start Contender.java, on the JVM's full optimiser. */
export function curatorCommand(): Promise<string[]> {
  return compileWithCurator(fileURLToPath(new URL('Contender.java', import.meta.url)), ['-Xmx512m']);
}
