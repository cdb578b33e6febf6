import { createClient } from 'leasehold';

/** One client for the process, though each of Next.js's bundles has this module anew. */
export const locks = () => (globalThis.locks ??= createClient({ redis: process.env.REDIS_URL }));
