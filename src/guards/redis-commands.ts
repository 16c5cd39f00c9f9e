import { wrongType } from '../check.ts';

/** A command's name and its arguments, as in `['HSET', 'car:42', 'sold', 1]`. */
export type FencedCommand = readonly [name: string, ...args: (string | number | Uint8Array)[]];

export type Word = string | Buffer;
export type Command = [name: string, ...args: Word[]];

/** From `COMMAND INFO`. A negative `arity` is a least number of words, and a negative `last` counts from the end. */
type Shape = [arity: number, first: number, last: number, step: number];

/** Lua passes no more than about 8,000 values to one call. */
const MOST_WORDS = 5_000;

/**
 * ARGV: names of commands. Gives their shapes, with false for one that is unknown, and no first key for one whose keys
 * have no fixed place. As JSON, which no client's mapping of reply types changes.
 */
const DESCRIBE = `
local shapes = {}
for i, info in ipairs(redis.call('COMMAND', 'INFO', unpack(ARGV))) do
  shapes[i] = info and { info[2], info[4], info[5], info[6] }
  for _, flag in ipairs(info and info[3] or {}) do
    if flag.ok == 'movablekeys' or flag.ok == 'noscript' then shapes[i][2] = 0 end
  end
end
return cjson.encode(shapes)
`;

function wordOf(word: unknown): Word {
  if (typeof word === 'string') return word;
  if (Number.isFinite(word)) return String(word);
  if (word instanceof Uint8Array) return Buffer.from(word.buffer, word.byteOffset, word.byteLength);
  throw wrongType('each word of commands', 'a string, a finite number or a Buffer', word);
}

/** Checks what can be checked without a server, and makes a copy. */
export function readCommands(commands: readonly FencedCommand[]): Command[] {
  if (!Array.isArray(commands)) throw wrongType('commands', 'an array of commands', commands);
  const copies: Command[] = [];
  let count = 0;
  for (const command of commands) {
    if (typeof command?.[0] !== 'string' || !Array.isArray(command)) {
      throw wrongType('each of commands', "an array that starts with a name, such as ['GET', 'stock']", command);
    }
    count += command.length;
    if (count > MOST_WORDS) throw new RangeError(`commands must have at most ${MOST_WORDS} words`);
    copies.push([...command].map(wordOf) as Command);
  }
  return copies;
}

/** Where the commands of one client's server have their keys. The server is asked once for each command. */
export class CommandTable {
  private readonly shapes = new Map<string, Shape>();
  private learning: Promise<void> | undefined = undefined;

  /** Undefined if the commands can be sent now. Calls that have to wait go on in the order in which they were made. */
  learn(commands: Command[], ask: (script: string, args: Word[]) => Promise<unknown>): Promise<void> | undefined {
    if (!this.learning && commands.every(([name]) => this.shapes.has(name))) return undefined;
    const lookUp = async (): Promise<void> => {
      const names = [...new Set(commands.map(([name]) => name))].filter((name) => !this.shapes.has(name));
      const shapes: (Shape | false)[] = names.length > 0 ? JSON.parse(String(await ask(DESCRIBE, names))) : [];
      for (const [index, shape] of shapes.entries()) if (shape) this.shapes.set(names[index] as string, shape);
    };
    const learning = (this.learning?.then(lookUp, lookUp) ?? lookUp()).finally(() => {
      if (this.learning === learning) this.learning = undefined;
    });
    this.learning = learning;
    return learning;
  }

  /** The places of the keys in `commands[index]`. */
  keysOf(command: Command, index: number): number[] {
    const shape = this.shapes.get(command[0]);
    if (!shape) throw new TypeError(`commands[${index}] is not a command that this server has`);
    const [arity, first, last, step] = shape;
    if (arity > 0 ? command.length !== arity : command.length < -arity) {
      throw new TypeError(`commands[${index}] has the wrong number of arguments`);
    }
    if (first === 0) throw new TypeError(`commands[${index}] must be a data command whose keys are in fixed places`);
    const end = last < 0 ? command.length + last : Math.min(last, command.length - 1);
    const places: number[] = [];
    for (let place = first; place <= end; place += step) places.push(place);
    return places;
  }
}
