/** Argument checks. Each names the argument, and none repeats text, which could be a secret in the wrong place. */

function describe(value: unknown): string {
  if (value === null || value === undefined || typeof value === 'number') return String(value);
  if (Array.isArray(value)) return 'an array';
  return typeof value === 'object' ? 'an object' : `a ${typeof value}`;
}

export function wrongType(what: string, expected: string, value: unknown): TypeError {
  return new TypeError(`${what} must be ${expected}, not ${describe(value)}`);
}

export function checkText(what: string, value: unknown, minBytes: number, maxBytes: number): string {
  if (typeof value !== 'string') throw wrongType(what, 'a string', value);
  // A UTF-16 unit is at most three bytes, so short text needs no counting.
  if (value.length < minBytes || (value.length * 3 > maxBytes && Buffer.byteLength(value) > maxBytes)) {
    throw new RangeError(`${what} must be ${minBytes} to ${maxBytes} bytes long, not ${Buffer.byteLength(value)}`);
  }
  if (!value.isWellFormed()) throw new TypeError(`${what} must be well-formed text, but has a lone surrogate`);
  return value;
}

export function checkNumber(what: string, value: unknown, min: number, max: number): number {
  if (typeof value !== 'number') throw wrongType(what, 'a number', value);
  if (!(value >= min && value <= max)) throw new RangeError(`${what} must be from ${min} to ${max}, not ${value}`);
  return value;
}

export function checkInteger(what: string, value: unknown, min: number, max: number): number {
  const number = checkNumber(what, value, min, max);
  if (!Number.isInteger(number)) throw new RangeError(`${what} must be a whole number, not ${number}`);
  return number;
}

export function checkBoolean(what: string, value: unknown): boolean {
  if (typeof value !== 'boolean') throw wrongType(what, 'true or false', value);
  return value;
}

export function checkFunction<T>(what: string, value: T): NonNullable<T> {
  if (typeof value !== 'function') throw wrongType(what, 'a function', value);
  return value;
}

/** Checks that `options` is an object with no key outside `known`. */
export function checkOptions<T>(options: T, known: readonly string[]): T {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw wrongType('options', 'an object', options);
  }
  for (const key in options) {
    if (!known.includes(key)) {
      throw new TypeError(`Unknown option ${JSON.stringify(key)}; the options here are ${known.join(', ') || 'none'}`);
    }
  }
  return options;
}
