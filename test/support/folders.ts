import { chmodSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterwards } from './afterwards.ts';

let root: string | undefined;

/** A new, empty folder that goes when this process ends. */
export function tempFolder(): string {
  if (!root) {
    root = mkdtempSync(join(tmpdir(), 'lockstead-'));
    // Servers that refuse to run as root must be able to reach a folder that is handed to their user.
    chmodSync(root, 0o711);
    // The pause lets servers be killed first, so that none is still writing.
    afterwards('sh', '-c', 'sleep 1; rm -rf "$0"', root);
  }
  return mkdtempSync(join(root, 't'));
}
