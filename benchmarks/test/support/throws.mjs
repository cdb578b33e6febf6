// Its error has a terminal escape, the password, and how much of Leasehold its process has loaded.
import { createRequire } from 'node:module';

export const open = ({ redis }) => ({
  async run() {
    const loaded = Object.keys(createRequire(import.meta.url).cache);
    const ours = loaded.filter((path) => /packages.core.dist/.test(path));
    throw new Error(`\x1b[2Jrefused ${redis.password} with ${ours.length} modules of Leasehold`);
  },
});
