import { count, writes } from './command.js';

export const setCommands = {
  sadd: writes(({ store }, key, ...members) => {
    const set = new Set(store.read(key, 'set'));
    const added = count(members, (member) => set.size < set.add(member).size);
    if (added > 0) store.write(key, 'set', set);
    return added;
  }),

  srem: writes(({ store }, key, ...members) => {
    const set = new Set(store.read(key, 'set'));
    const removed = count(members, (member) => set.delete(member));
    if (removed > 0) store.write(key, 'set', set);
    return removed;
  }),
};
