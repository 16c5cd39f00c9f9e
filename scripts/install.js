// Installs the dependencies of the package in the given folder when they are missing or older than its lock file,
// so that each npm script works on a fresh clone.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';

const folder = process.argv[2] ?? '.';
const changedAt = (file) => statSync(join(folder, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  console.error('Installing dependencies (npm ci)');
  execSync('npm ci --include=dev --ignore-scripts', { cwd: folder, stdio: 'inherit' });
}
