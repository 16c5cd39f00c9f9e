import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { afterwards } from './afterwards.ts';
import { until } from './until.ts';

export interface Running {
  readonly child: ChildProcess;
  readonly pid: number;
  /** The exit code, or the name of the signal. */
  readonly exited: Promise<number | string>;
  readonly alive: boolean;
  /** The end of what it has printed. */
  readonly output: string;
  /** Returns once it has stopped. */
  freeze(): void;
  thaw(): void;
  /** Resolves once it has gone. Harmless if it already has. */
  kill(signal?: NodeJS.Signals): Promise<void>;
}

export interface ProcessOptions extends SpawnOptions {
  /** Also freeze and kill children that have left the process group, as PostgreSQL's do. Linux only. */
  family?: boolean;
}

function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}

function isAwake(pid: number, thread: string): boolean {
  try {
    return /.*\) [RS] /s.test(readFileSync(`/proc/${pid}/task/${thread}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/** SIGSTOP goes to one thread, and the others work on until that one has been scheduled. Does nothing without /proc. */
function awaitStop(pid: number): void {
  const threads = `/proc/${pid}/task`;
  const deadline = performance.now() + 10_000;
  while (existsSync(threads) && readdirSync(threads).some((thread) => isAwake(pid, thread))) {
    if (performance.now() > deadline) throw new Error(`Process ${pid} did not stop`);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }
}

/** Starts a process in a group of its own, which is killed at the latest when this process ends. */
export function startProcess(program: string, args: string[], { family, ...options }: ProcessOptions = {}): Running {
  const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options, detached: true });
  let output = '';
  const note = (text) => {
    output = (output + text).slice(-8_000);
  };
  child.on('error', note);
  const { pid } = child;
  if (pid === undefined) throw new Error(`Could not start ${program}`);
  child.stdout?.on('data', note);
  child.stderr?.on('data', note);

  let alive = true;
  const callOff = afterwards('kill', '-s', 'KILL', '--', `-${pid}`);
  const exited = new Promise<number | string>((resolve) => {
    child.once('exit', (code, signal) => {
      alive = false;
      callOff();
      resolve(code ?? signal);
    });
  });
  const signalAll = (signal: NodeJS.Signals) => {
    if (!alive) return;
    if (family) {
      // Stopped, it can neither fork nor reap while its children are read.
      send(pid, 'SIGSTOP');
      const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? [];
      for (const each of children) send(Number(each), signal);
    }
    send(-pid, signal);
  };
  return {
    child,
    pid,
    exited,
    get alive() {
      return alive;
    },
    get output() {
      return output;
    },
    freeze() {
      signalAll('SIGSTOP');
      if (alive) awaitStop(pid);
    },
    thaw: () => signalAll('SIGCONT'),
    async kill(signal = 'SIGKILL') {
      if (signal === 'SIGKILL') signalAll(signal);
      else {
        child.kill(signal);
        signalAll('SIGCONT');
      }
      await exited;
    },
  };
}

export interface Server {
  /** The process of the latest start. */
  readonly process: Running;
  freeze(): void;
  thaw(): void;
  /** SIGKILL, unless another signal is given. */
  kill(signal?: NodeJS.Signals): Promise<void>;
  /** Kills it if it runs, starts it again (with other arguments, if given), and waits until it is ready. */
  restart(args?: string[]): Promise<void>;
}

/** Starts a server, and waits until `ready` gives something truthy without throwing. */
export async function startServer(
  program: string,
  args: string[],
  { ready, ...options }: ProcessOptions & { ready: () => unknown },
): Promise<Server> {
  let running: Running;
  const restart = async (newArgs = args) => {
    await running?.kill();
    running = startProcess(program, newArgs, options);
    try {
      await until(() => !running.alive || ready(), 60_000);
      if (!running.alive) throw new Error(`It ended with ${await running.exited}`);
    } catch (cause) {
      await running.kill();
      throw new Error(`${program} did not start:\n${running.output}`, { cause });
    }
  };
  await restart();
  return {
    get process() {
      return running;
    },
    freeze: () => running.freeze(),
    thaw: () => running.thaw(),
    kill: (signal) => running.kill(signal),
    restart,
  };
}
