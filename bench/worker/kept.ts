const open = new Map<string, { value: unknown; close: () => unknown }>();

/** A connection that later rounds use again, until `closeKept`. */
export async function kept<T>(key: string, make: () => T | Promise<T>, close: (value: T) => unknown): Promise<T> {
  if (!open.has(key)) {
    const value = await make();
    open.set(key, { value, close: () => close(value) });
  }
  return open.get(key)?.value as T;
}

export async function closeKept(): Promise<void> {
  for (const { close } of [...open.values()].reverse()) await close();
  open.clear();
}
