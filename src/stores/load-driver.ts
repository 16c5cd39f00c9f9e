/** Loads an optional driver. `load` is a literal `import()`, so that bundlers can follow it. */
export async function loadDriver<T>(packageName: string, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    throw new Error(`This store's driver could not be loaded. Install it with: npm install ${packageName}`, { cause });
  }
}
