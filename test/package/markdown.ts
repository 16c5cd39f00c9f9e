import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './compile.ts';

/** The fenced blocks of a page that are in one of `languages`, each with the line of its opening fence. */
export function blocksOf(page: string, ...languages: string[]): { line: number; language: string; code: string }[] {
  const text = readFileSync(join(ROOT, page), 'utf8');
  return [...text.matchAll(/^ *```(\w*).*\n([\s\S]*?)^ *```/gm)]
    .map(({ 1: language, 2: code, index }) => ({ line: text.slice(0, index).split('\n').length, language, code }))
    .filter(({ language }) => languages.includes(language));
}
