import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempFolder } from './folders.ts';
import { findProgram } from './programs.ts';

/** A self-signed certificate for 127.0.0.1. `ca` is its text, for clients to trust. */
export async function makeCertificate(): Promise<{ certFile: string; keyFile: string; ca: string }> {
  const folder = tempFolder();
  const [certFile, keyFile] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const request = 'req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=lockstead-test';
  const args = [...request.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1', '-out', certFile, '-keyout', keyFile];
  execFileSync(await findProgram('openssl', 'openssl'), args, { stdio: 'pipe' });
  return { certFile, keyFile, ca: readFileSync(certFile, 'utf8') };
}
