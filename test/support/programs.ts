import { spawn } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { until } from './until.ts';

/** Whoever has this UDP port is the one test process that may install. The system frees it if that process dies. */
const INSTALL_PORT = 9_999;

function onPath(program: string): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin'];
  return folders.map((folder) => resolve(folder, program)).find(existsSync);
}

async function takeInstallTurn() {
  const socket = createSocket('udp4');
  try {
    await once(socket.bind(INSTALL_PORT, '127.0.0.1'), 'listening');
    return socket;
  } catch (error) {
    socket.close();
    throw error;
  }
}

async function apt(...args: string[]): Promise<void> {
  const command = ['env', 'DEBIAN_FRONTEND=noninteractive', 'apt-get', '-qq', '-o', 'DPkg::Lock::Timeout=300', ...args];
  const [program, ...rest] = process.getuid?.() === 0 ? command : ['sudo', '-n', ...command];
  await once(spawn(program, rest, { stdio: ['ignore', 'ignore', 'inherit'] }), 'exit');
}

/**
 * The path of a program or file, installed from the Debian packages if it is missing. `wanted` is a name to look for on
 * PATH, an absolute path, or a function that returns the path if it is there.
 */
export async function findProgram(wanted: string | (() => string | undefined), ...packages: string[]): Promise<string> {
  const find = typeof wanted === 'string' ? () => onPath(wanted) : wanted;
  const list = packages.join(' ');
  let cause: unknown;
  if (!find() && packages.length > 0 && onPath('apt-get')) {
    const turn = await until(takeInstallTurn, 600_000);
    try {
      if (!find()) {
        process.stderr.write(`Installing ${list} from Debian's packages\n`);
        await apt('update');
        await apt('install', '-y', '--no-install-recommends', ...packages);
      }
    } catch (error) {
      cause = error;
    } finally {
      turn.close();
    }
  }
  const path = find();
  if (path) return path;
  const remedy = list && ` Install it with: sudo apt-get update && sudo apt-get install ${list}`;
  throw new Error(`The tests need ${typeof wanted === 'string' ? wanted : list}, which is missing.${remedy}`, {
    cause,
  });
}
