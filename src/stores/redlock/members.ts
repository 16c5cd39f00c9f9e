/** What can be seen to be wrong with a list of nodes before any of them is asked. */
export function checkMembers(what: string, members: readonly unknown[]): void {
  if (members.length < 3) {
    const why = 'with fewer, Redlock survives no failure. For one server, use redis:// or redisStore';
    throw new RangeError(`${what} must name at least three servers, not ${members.length}: ${why}`);
  }
  if (new Set(members).size < members.length) throw new TypeError(`${what} must not name the same server twice`);
}
