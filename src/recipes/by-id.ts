import type { Engine } from '../core/engine.ts';
import { errand } from '../core/errand.ts';
import { unsupported } from '../core/failure.ts';
import type { Terms } from '../core/terms.ts';
import type { StoredClaim } from '../store.ts';

/**
 * Steps on a claim that is named by its id. Each first finds the claim and then acts on its nonce, so that a step which
 * is repeated or delivered late cannot hit a later claim with the same id.
 */

async function holdersOf(engine: Engine, name: string): Promise<readonly StoredClaim[]> {
  return (await errand(engine, () => engine.link.inspect(name, Infinity))).holders;
}

async function remove(engine: Engine, name: string, holder: StoredClaim, force: boolean): Promise<boolean> {
  let attempts = 0;
  const found = await errand(engine, () => {
    attempts++;
    return engine.link.revoke(name, holder, force);
  });
  // A repeat finds nothing if the first attempt got through.
  return found || attempts > 1;
}

export async function releaseById(engine: Engine, name: string, id: string): Promise<boolean> {
  for (const hold of engine.lines.get(name)?.identified ?? []) {
    if (hold.id !== id || !hold.held) continue;
    return hold.surrender();
  }
  const holder = (await holdersOf(engine, name)).find((each) => each.ownId && each.id === id);
  return holder !== undefined && remove(engine, name, holder, true);
}

export async function revoke(engine: Engine, name: string, id: string | undefined, force: boolean): Promise<boolean> {
  const holders = (await holdersOf(engine, name)).filter((holder) => id === undefined || holder.id === id);
  return (await Promise.all(holders.map((holder) => remove(engine, name, holder, force)))).includes(true);
}

/** The terms that take over the detached claim with this id, if there is one. */
export async function termsToResume(
  engine: Engine,
  name: string,
  id: string,
  terms: Terms,
): Promise<Terms | undefined> {
  if (!engine.link.resume) throw unsupported('resume');
  const claim = (await holdersOf(engine, name)).find((each) => each.id === id && each.detached && !each.revoked);
  return claim && { ...terms, id, weight: claim.weight, limit: claim.limit, meta: claim.meta, resumes: claim.nonce };
}
