// What a ```ts block in the docs may use without declaring it.
declare const locks: import('lockstead').Locks;
declare const lock: import('lockstead').Lock;
declare const signal: AbortSignal;

// Packages that the docs mention and the tests do not install.
declare module 'better-sqlite3';
declare module '@opentelemetry/sdk-node';
