import { createHash } from 'node:crypto';
import { StoreUnavailableError } from '../../errors.ts';
import type { Server } from './topology.ts';

/** A Lua script that takes its keys as arguments, so that one call can cover every slot of a Cluster node. */
export class Script {
  private readonly source: string;
  private sha: string | undefined;
  /** The connection on which each server was last sent the source. */
  private readonly sentOn = new WeakMap<Server, number>();

  constructor(source: string) {
    this.source = source;
  }

  run(server: Server, args: readonly string[]): Promise<unknown> {
    // The source goes first on each connection: a call that had to be sent again could be overtaken by a later one.
    if (this.sentOn.get(server) !== server.connects) return this.sendSource(server, args);
    this.sha ??= createHash('sha1').update(this.source).digest('hex');
    return server
      .send(['EVALSHA', this.sha, '0', ...args])
      .catch((error) => (/^NOSCRIPT/.test(error?.message) ? this.sendSource(server, args) : explain(error)));
  }

  private sendSource(server: Server, args: readonly string[]): Promise<unknown> {
    this.sentOn.set(server, server.connects);
    return server.send(['EVAL', this.source, '0', ...args]).catch(explain);
  }
}

/** Makes a missing permission final: waiting will not bring it. */
function explain(cause: Error): never {
  if (/NOINFO/.test(cause?.message)) {
    const why = 'which is how a restart, failover or eviction is noticed';
    throw new StoreUnavailableError(`This Redis user may not run INFO, ${why}. Add +info to its ACL`, { cause });
  }
  if (/NOPERM|ACL failure|user executing the script/.test(cause?.message)) {
    throw new StoreUnavailableError(`This Redis user lacks a permission that locks need: ${cause.message}`, { cause });
  }
  throw cause;
}
