import type { EndpointKind } from '@leasehold/core/dist/internal.js';
import type { Session } from '../session.js';
import { ok, risk, type Verdict } from './finding.js';

const ONE_NAME_A_CALL = 'Each name needs a script call of its own.';

const VERDICTS: Record<Exclude<EndpointKind, 'sentinel'>, Verdict> = {
  server: ok('One server. Nothing is degraded.'),
  cluster: ok('A cluster. Only names in one slot share a script call.'),
  sharded: ok('A sharded service behind one address. Only names in one slot share a script call.'),
  proxy: risk(
    `A proxy, such as twemproxy or Envoy. ${ONE_NAME_A_CALL} Waiters poll. There is no list, ` +
      'no wait for replicas and no db but 0. It must never move a name to another server: turn ' +
      'off the ejection of hosts.',
  ),
  unproven: risk(`It answers as one server does, but cannot prove to be one. ${ONE_NAME_A_CALL}`),
  unknown: risk(`It is too busy to say what it is, and is treated as a proxy. ${ONE_NAME_A_CALL}`),
};

/** Names the kind of endpoint, and what is degraded there. */
export function judgeEndpoint({ endpoint, options }: Session): Verdict {
  if (options.sentinel !== undefined) return ok('A primary under Sentinel. Nothing is degraded.');
  return VERDICTS[endpoint.kind as keyof typeof VERDICTS];
}
