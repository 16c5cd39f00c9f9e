import type { Engine } from '../core/engine.ts';
import { attempt } from '../core/failure.ts';
import type { GrantedLock, Source } from '../core/grant.ts';
import type { Terms } from '../core/terms.ts';
import type { Step } from '../store.ts';
import { Frame } from './frame.ts';

/** The `withLock` callbacks that an async call chain is inside, innermost first. */
interface Scope {
  readonly frames: readonly Frame[];
  readonly outer: Scope | undefined;
}

/** With call chains tracked, each promise costs several times as much, so none is made that is not needed. */
function after<T, Result>(step: Step<T>, next: (value: T) => Step<Result>): Step<Result> {
  return step instanceof Promise ? step.then(next) : next(step);
}

/** Lets a `withLock` call chain take a name that it holds. Made only with `reentrant: true`: tracking chains slows every `await`. */
export class Reentrancy implements Source {
  private readonly engine: Engine;
  private readonly scopes = new (process.getBuiltinModule('node:async_hooks').AsyncLocalStorage)<Scope>();

  constructor(engine: Engine) {
    this.engine = engine;
  }

  /** Runs a `withLock` callback as the start of a call chain that holds these locks. */
  within<T>(locks: readonly GrantedLock[], work: () => T): T {
    return this.scopes.run({ frames: locks as Frame[], outer: this.liveScope() }, work);
  }

  inUse(name: string): boolean {
    return this.engine.inUse(name);
  }

  take(name: string, terms: Terms, startedAt: number, now: number): Step<Frame | null> {
    const outer = this.frameOf(name);
    if (!outer)
      return after(this.engine.take(name, terms, startedAt, now), (lock) => lock && new Frame(lock, terms, undefined));
    const nesting = attempt((frame) => frame.nest(terms, startedAt), outer);
    return after(nesting, (nested) =>
      nested === undefined ? this.take(name, terms, startedAt, performance.now()) : nested,
    );
  }

  close(): void {
    this.scopes.disable();
  }

  /** Skips scopes that have ended, or a job that schedules its own next run would keep every earlier one alive. */
  private liveScope(): Scope | undefined {
    let scope = this.scopes.getStore();
    while (scope && !scope.frames.some((frame) => frame.open)) scope = scope.outer;
    return scope;
  }

  private frameOf(name: string): Frame | undefined {
    for (let scope = this.scopes.getStore(); scope; scope = scope.outer) {
      const frame = scope.frames.find((each) => each.name === name && each.open);
      if (frame) return frame;
    }
    return undefined;
  }
}
