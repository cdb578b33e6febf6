// A correct lock for one process. A successor starts before its predecessor's release is answered.
import { setTimeout as sleep } from 'node:timers/promises';

let last = Promise.resolve();

export const open = () => ({
  async run(name, section) {
    await (last = last.then(section));
    await sleep(5);
  },
});
