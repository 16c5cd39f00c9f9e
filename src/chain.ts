export interface Linked<T> {
  previous: T | undefined;
  next: T | undefined;
}

/** A queue from which any member leaves in constant time. The members carry the links, so it allocates nothing. */
export class Chain<T extends Linked<T>> {
  first: T | undefined = undefined;
  last: T | undefined = undefined;
  size = 0;

  push(member: T): void {
    member.previous = this.last;
    member.next = undefined;
    if (this.last) this.last.next = member;
    else this.first = member;
    this.last = member;
    this.size++;
  }

  remove(member: T): void {
    if (member.previous) member.previous.next = member.next;
    else this.first = member.next;
    if (member.next) member.next.previous = member.previous;
    else this.last = member.previous;
    member.previous = member.next = undefined;
    this.size--;
  }

  /** A copy, so that members may leave while it is walked. */
  toArray(most = Infinity): T[] {
    const members: T[] = [];
    for (let member = this.first; member && members.length < most; member = member.next) members.push(member);
    return members;
  }
}
