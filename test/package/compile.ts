import ts from 'typescript';

export const ROOT = new URL('../..', import.meta.url).pathname;

export interface Problem {
  readonly code: number;
  readonly file: string;
  /** From 1. */
  readonly line: number;
  /** The source text that it is about. */
  readonly text: string;
  readonly message: string;
}

/** Type-checks files, of which those in `virtual` exist only as text. `options` are as in a tsconfig.json. */
export function compile(files: string[], options: object, folder = ROOT, virtual = new Map<string, string>()) {
  const settings = { strict: true, noEmit: true, target: 'es2022', types: ['node'], ...options };
  const { options: parsed, errors } = ts.convertCompilerOptionsFromJson(settings, folder);
  const host = ts.createCompilerHost(parsed);
  host.getCurrentDirectory = () => folder;
  host.readFile = (file) => virtual.get(file) ?? ts.sys.readFile(file);
  host.fileExists = (file) => virtual.has(file) || ts.sys.fileExists(file);
  const program = ts.createProgram([...files, ...virtual.keys()], parsed, host);

  // Of the libraries, only ours is checked, and that is most of the time saved.
  const ours = program.getSourceFiles().filter(({ fileName }) => !/node_modules\/(?!lockstead\/)/.test(fileName));
  const diagnostics = [
    ...errors,
    ...program.getOptionsDiagnostics(),
    ...ours.flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]),
  ];
  const problems: Problem[] = diagnostics.map(({ code, file, start = 0, length = 0, messageText }) => ({
    code,
    file: file?.fileName ?? '',
    line: (file?.getLineAndCharacterOfPosition(start).line ?? 0) + 1,
    text: file?.text.slice(start, start + length) ?? '',
    message: ts.flattenDiagnosticMessageText(messageText, '\n'),
  }));
  return { program, problems };
}
