import { deadlines, honestRefusals, justErrors } from './calls.js';
import type { Check } from './check.js';
import { latchCounts, permitsAddUp } from './counters.js';
import {
  backing,
  exclusion,
  hearing,
  noRevival,
  renewal,
  replication,
  risingTokens,
} from './holds.js';
import { cleanClose, noGhosts, releases } from './leftovers.js';
import { boundedStreaks, fairOrder, writersTurn } from './starvation.js';
import { noPolling, wakeUps } from './waiting.js';

export const CHECKS = {
  exclusion,
  backing,
  replication,
  hearing,
  revival: noRevival,
  renewal,
  tokens: risingTokens,
  deadlines,
  refusals: honestRefusals,
  errors: justErrors,
  releases,
  ghosts: noGhosts,
  permits: permitsAddUp,
  latch: latchCounts,
  'wake-ups': wakeUps,
  polling: noPolling,
  streaks: boundedStreaks,
  order: fairOrder,
  writers: writersTurn,
  close: cleanClose,
} satisfies Record<string, Check>;

export type CheckName = keyof typeof CHECKS;
