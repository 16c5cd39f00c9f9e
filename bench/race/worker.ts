import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { Job, Round, Tally } from './job.ts';

/** The files of ../worker whose functions can be called. */
interface Files {
  rounds: typeof import('../worker/rounds.ts');
  sizes: typeof import('../worker/sizes.ts');
  soak: typeof import('../worker/soak.ts');
  listing: typeof import('../worker/listing.ts');
  profile: typeof import('../worker/profile.ts');
}

/** One process of a workload. */
export interface Runner {
  prepare(job: Job): Promise<void>;
  run(round: Round): Promise<Tally>;
  /** Closes its connections, and stays warm. */
  rest(): Promise<void>;
  kill(): Promise<void>;
}

/** A Node process that does one thing at a time for us, and ends when we do. */
export class Worker implements Runner {
  readonly #child = fork(new URL('../worker/main.ts', import.meta.url), {
    execArgv: [...process.execArgv, '--expose-gc'],
    serialization: 'advanced',
  });
  readonly #exited = once(this.#child, 'exit');

  /** The functions of a file, run in the worker. */
  in<File extends keyof Files>(file: File): Files[File] {
    return new Proxy({} as Files[File], {
      get:
        (_, task) =>
        async (...args: unknown[]) => {
          this.#child.send({ file, task, args }, () => {});
          const ended = this.#exited.then(([code, signal]) => [{ error: `The worker ended with ${code ?? signal}` }]);
          const [{ value, error }] = await Promise.race([once(this.#child, 'message'), ended]);
          if (error) throw new Error(error);
          return value;
        },
    });
  }

  prepare(job: Job): Promise<void> {
    return this.in('rounds').prepare(job);
  }

  run(round: Round): Promise<Tally> {
    return this.in('rounds').run(round);
  }

  rest(): Promise<void> {
    return this.in('rounds').closeKept();
  }

  async kill(): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.#exited;
  }
}
