import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { curatorCommand } from '../curator/command.ts';
import type { Job, Round, Tally } from './job.ts';
import type { Runner } from './worker.ts';

let command: Promise<string[]> | undefined;

/** A JVM that plays the rounds with Curator, each asked for and answered in one line. */
export class CuratorRunner implements Runner {
  #job!: Job;
  #jvm: { url: string; child: ChildProcess; exited: Promise<unknown>; lines: AsyncIterator<string> } | undefined;

  async prepare(job: Job): Promise<void> {
    this.#job = job;
    const { url, workPort } = job.site;
    if (this.#jvm?.url === url) return;
    await this.kill();
    command ??= curatorCommand();
    const [java = '', ...args] = await command;
    const child = spawn(java, [...args, new URL(url).host, String(workPort)], { stdio: ['pipe', 'pipe', 'inherit'] });
    this.#jvm = {
      url,
      child,
      exited: once(child, 'exit'),
      lines: createInterface(child.stdout)[Symbol.asyncIterator](),
    };
    await this.#line();
  }

  async #line(): Promise<string> {
    const line = await this.#jvm?.lines.next();
    if (!line || line.done) throw new Error('The JVM ended');
    return line.value;
  }

  async run({ id, startAt, durationMs }: Round): Promise<Tally> {
    const { callers, names, work } = this.#job.workload;
    this.#jvm?.child.stdin?.write(`${callers} ${names} ${id} ${work ? `data:${id}` : '-'} ${startAt} ${durationMs}\n`);
    const [inTime = 0, endedAt = 0, ...waits] = (await this.#line()).trim().split(' ').map(Number);
    return { inTime, finished: waits.length, endedAt, waits: Float64Array.from(waits), cutOff: false, holds: [] };
  }

  /** A JVM serves one ZooKeeper. */
  rest(): Promise<void> {
    return this.kill();
  }

  async kill(): Promise<void> {
    this.#jvm?.child.kill('SIGKILL');
    await this.#jvm?.exited;
    this.#jvm = undefined;
  }
}
