import { deadlines, honestRefusals, justErrors } from './calls.js';
import type { Check } from './check.js';
import { latchCounts, permitsAddUp } from './counters.js';
import { deadlocksBreak } from './deadlocks.js';
import { boundedOffers, earlyStarts, lineIsKept, provisionalGrants } from './hand-overs.js';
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
import { limitsHold, stallsAreCovered, wedgedLetGo } from './long-tasks.js';
import { promptLoss } from './prompt-loss.js';
import { evenShares } from './shares.js';
import { boundedStreaks, fairOrder, writersTurn } from './starvation.js';
import { ticketsWorkOnce } from './tickets.js';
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
  'early-starts': earlyStarts,
  provisional: provisionalGrants,
  offers: boundedOffers,
  line: lineIsKept,
  shares: evenShares,
  close: cleanClose,
  stalls: stallsAreCovered,
  wedges: wedgedLetGo,
  limits: limitsHold,
  'prompt-loss': promptLoss,
  tickets: ticketsWorkOnce,
  deadlocks: deadlocksBreak,
} satisfies Record<string, Check>;

export type CheckName = keyof typeof CHECKS;
