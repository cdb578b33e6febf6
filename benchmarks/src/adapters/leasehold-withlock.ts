import { createClient } from '@leasehold/core';
import type { Open } from './adapter.js';

export const open: Open = ({ redis, lease }) => {
  const client = createClient({ redis, watchdogTimeout: lease });
  return { run: (name, section) => client.getLock(name).withLock(section) };
};
