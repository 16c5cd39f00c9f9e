import { execFile } from 'node:child_process';
import { basename } from 'node:path';
import { promisify } from 'node:util';
import { tempFolder } from './folders.ts';
import { findProgram } from './programs.ts';
import { javaWith, QUICK_JVM } from './zookeeper.ts';

const JARS = ['curator-recipes', 'curator-framework', 'curator-client', 'guava', 'slf4j-nop'];

/** Compiles a one-file program against Debian's Curator, and gives the command that runs it. */
export async function compileWithCurator(source: string, jvm: string[] = []): Promise<string[]> {
  await findProgram('/usr/share/java/curator-recipes.jar', 'libcurator-recipes-java');
  const javac = await findProgram('javac', 'default-jdk-headless');
  const classes = tempFolder();
  const [java, classPath] = await javaWith(...JARS.map((jar) => `/usr/share/java/${jar}.jar`), classes);
  const quick = QUICK_JVM.map((flag) => `-J${flag}`);
  await promisify(execFile)(javac, [...quick, '-proc:none', '-cp', classPath, '-d', classes, source]);
  return [java, ...jvm, '-cp', classPath, basename(source, '.java')];
}
