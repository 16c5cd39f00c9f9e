import { connect } from '../../dist/index.mjs';
import type { Job, Locker } from '../race/job.ts';
import { kept } from '../worker/kept.ts';

export async function open({ site }: Job): Promise<Locker> {
  const locks = await kept(
    site.url,
    () => connect(site.url, site.options),
    (each) => each.close(),
  );
  return { take: (name, work) => locks.withLock(name, work) };
}
