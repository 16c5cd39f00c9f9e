import { checkFunction } from '../check.ts';
import type { LockEvents } from '../types.ts';

export type Listener<K extends keyof LockEvents> = (event: LockEvents[K]) => unknown;
type Listeners = { [K in keyof LockEvents]: readonly Listener<K>[] };

/** Listeners run in the middle of lock steps, so nothing that they throw may escape. */
export class Events {
  /** The hot path looks here first, and builds no event that nobody would hear. */
  readonly listeners: Listeners = { acquired: [], released: [], timeout: [], lost: [], warning: [] };

  on<K extends keyof LockEvents>(type: K, listener: Listener<K>): void {
    this.replace(type, [...this.of(type), checkFunction('listener', listener)]);
  }

  off<K extends keyof LockEvents>(type: K, listener: Listener<K>): void {
    const others = this.of(type).filter((each) => each !== listener);
    this.replace(type, others);
  }

  emit<K extends keyof LockEvents>(type: K, event: LockEvents[K]): void {
    for (const listener of this.listeners[type]) {
      try {
        const result = listener(event);
        if (result instanceof Promise) result.catch((error) => this.blame(type, error));
      } catch (error) {
        this.blame(type, error);
      }
    }
  }

  warn(code: string, message: string): void {
    if (this.listeners.warning.length > 0) this.emit('warning', { code, message });
    else process.emitWarning(message, { type: 'LocksteadWarning', code });
  }

  private blame(type: keyof LockEvents, error: unknown): void {
    const message = `A listener for '${type}' threw${error instanceof Error ? `: ${error.message}` : ''}`;
    if (type === 'warning') process.emitWarning(message, { type: 'LocksteadWarning', code: 'LISTENER_THREW' });
    else this.warn('LISTENER_THREW', message);
  }

  private of<K extends keyof LockEvents>(type: K): Listeners[K] {
    if (Object.hasOwn(this.listeners, type)) return this.listeners[type];
    throw new TypeError(`event must be one of ${Object.keys(this.listeners).join(', ')}`);
  }

  private replace<K extends keyof LockEvents>(type: K, listeners: readonly Listener<K>[]): void {
    this.listeners[type] = listeners as Listeners[K];
  }
}
