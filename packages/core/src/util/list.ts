export interface Linked<T> {
  previous: T | undefined;
  next: T | undefined;
}

/** A doubly linked list of items that carry their own links, so that any can leave at no cost. */
export class List<T extends Linked<T>> {
  first: T | undefined = undefined;
  last: T | undefined = undefined;
  size = 0;

  push(item: T): void {
    item.previous = this.last;
    if (this.last === undefined) this.first = item;
    else this.last.next = item;
    this.last = item;
    this.size++;
  }

  /** The item must be in this list. */
  remove(item: T): void {
    if (item.previous === undefined) this.first = item.next;
    else item.previous.next = item.next;
    if (item.next === undefined) this.last = item.previous;
    else item.next.previous = item.previous;
    item.previous = item.next = undefined;
    this.size--;
  }

  toArray(): T[] {
    const items = [];
    for (let item = this.first; item !== undefined; item = item.next) items.push(item);
    return items;
  }
}

/** Wraps a value that has no links of its own, so that it can be in a `List`. */
export class ListItem<T> implements Linked<ListItem<T>> {
  previous: ListItem<T> | undefined = undefined;
  next: ListItem<T> | undefined = undefined;

  constructor(readonly value: T) {}
}
