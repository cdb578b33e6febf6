import { deadlines, honestRefusals, justErrors } from './calls.js';
import type { Check } from './check.js';
import { latchCounts, permitsAddUp } from './counters.js';
import { deadlocksBreak } from './deadlocks.js';
import { flightResults, flightsShare, flightsWake } from './flights.js';
import { boundedOffers, earlyStarts, lineIsKept, provisionalGrants } from './hand-overs.js';
import { backing, exclusion, hearing, noRevival, renewal, risingTokens } from './holds.js';
import { cleanClose, noGhosts, releases } from './leftovers.js';
import { limitsHold, stallsAreCovered, wedgedLetGo } from './long-tasks.js';
import { lossAfterReconnect, promptLoss } from './prompt-loss.js';
import { lostReplica, promotion, replication, slowReplica } from './replicas.js';
import { evenShares } from './shares.js';
import { boundedStreaks, fairOrder, readersTurn, writersTurn } from './starvation.js';
import { ticketsLast, ticketsWorkOnce } from './tickets.js';
import { noPolling, wakeUps } from './waiting.js';
import { wholeLease } from './whole-lease.js';

export const CHECKS = {
  exclusion,
  backing,
  'whole-lease': wholeLease,
  replication,
  promotion,
  'lost-replica': lostReplica,
  hearing,
  revival: noRevival,
  renewal,
  'slow-replica': slowReplica,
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
  readers: readersTurn,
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
  reconnects: lossAfterReconnect,
  tickets: ticketsWorkOnce,
  'ticket-life': ticketsLast,
  deadlocks: deadlocksBreak,
  'flight-sharing': flightsShare,
  'flight-wake-ups': flightsWake,
  'flight-results': flightResults,
} satisfies Record<string, Check>;

export type CheckName = keyof typeof CHECKS;
