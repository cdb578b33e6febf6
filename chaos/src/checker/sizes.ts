import type { History } from '../history.js';
import { describeHold, type Violation } from './findings.js';
import { lossesIn, lossInside } from './losses.js';

/**
 * Holds each caller to the size that it declared. The check of exclusion knows only the largest.
 */
export function* checkSizes(history: History): Generator<Violation> {
  const losses = lossesIn(history);
  const permits = history.holds.filter(({ size }) => size !== undefined);
  for (const grant of permits) {
    const requestedAt = grant.firstAskedAt ?? grant.requestedAt;
    // Only permits that were held all the way from its request to its grant are sure to have
    // counted.
    const held = permits.filter(
      (other) =>
        other.from < requestedAt &&
        other.until > grant.from &&
        !lossInside(losses, other, grant.from),
    );
    if (held.length < (grant.size as number) || lossInside(losses, grant, grant.from)) continue;
    const detail = `${describeHold(grant)} declared ${grant.size}, and got in beside ${held.map(describeHold).join(' and ')}`;
    yield { check: 'sizes', detail: `${grant.name}: ${detail}` };
  }
}
