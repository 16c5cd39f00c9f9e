export { type ConnectOptions, connect } from './connect.ts';
export {
  LockLostError,
  LocksClosedError,
  LockTimeoutError,
  type LossReason,
  StoreUnavailableError,
  UnsupportedError,
} from './errors.ts';
export { createLocks, type Locks } from './locks.ts';
export type * from './store.ts';
export { memoryStore } from './stores/memory/memory-store.ts';
export type * from './types.ts';
