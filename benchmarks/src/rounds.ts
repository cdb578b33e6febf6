import { Contender } from './contender.js';
import type { Library } from './libraries.js';
import type { Options } from './options.js';
import type { RedisUnderTest } from './redis-under-test.js';
import { type Scenario, takesPart } from './scenarios/scenario.js';
import type { SpareWorkers } from './spare-workers.js';

/** The order of a round: rotated, and every other time reversed, so that no place is anyone's. */
export function orderOf<T>(items: readonly T[], round: number): T[] {
  const first = Math.floor(round / 2) % items.length;
  const rotated = [...items.slice(first), ...items.slice(0, first)];
  return round % 2 === 0 ? rotated : rotated.reverse();
}

/** The auto-pipelining settings in which a library is tried. */
function settingsOf(
  { role, isJava, cannotPipelineCluster }: Library,
  { site }: Scenario,
): boolean[] {
  return role === 'ours' || isJava || (site === 'cluster' && cannotPipelineCluster)
    ? [false]
    : [false, true];
}

/** Drops each setting that never did better than the same library's other setting. */
async function dropLosers(contenders: Contender[], scores: Map<Contender, number[]>) {
  for (const contender of contenders) {
    const twin = contenders.find((it) => it !== contender && it.library === contender.library);
    if (!twin?.isRunning || !contender.isRunning) continue;
    const beaten = (score: number, round: number): boolean =>
      score <= (scores.get(twin)?.[round] ?? NaN);
    if (scores.get(contender)?.every(beaten)) await contender.drop();
  }
}

/** Warms every library up, then runs them in turn, one round at a time. `onProgress` may throw. */
export async function runRounds(
  scenario: Scenario,
  options: Options,
  redis: RedisUnderTest,
  spares: SpareWorkers,
  onProgress: (stage: string) => void,
): Promise<Contender[]> {
  const rounds = options.rounds ?? scenario.rounds;
  const duration = options.duration ?? scenario.duration + options.rtt * (scenario.roundTrips ?? 0);
  const { key, higherIsBetter } = scenario.metrics[0];
  await spares.prepareFor(scenario);
  const contenders = options.libraries
    .filter((library) => takesPart(library, scenario))
    .flatMap((library) =>
      settingsOf(library, scenario).map(
        (pipelining) =>
          new Contender(library, pipelining, scenario, redis, options.timeout, spares),
      ),
    );
  const scores = new Map(contenders.map((contender) => [contender, [] as number[]]));

  try {
    for (const contender of contenders) {
      onProgress(`warming up ${contender.library.id}`);
      await contender.attempt(() => scenario.warmUp?.(contender, duration));
      const score = await contender.attempt(() => scenario.trial?.(contender, duration));
      if (score !== undefined) scores.get(contender)?.push(score);
    }
    if (scenario.trial) await dropLosers(contenders, scores);

    for (let round = 0; round < rounds; round++) {
      if (round === scenario.heats) await dropLosers(contenders, scores);
      for (const contender of orderOf(contenders, round)) {
        await contender.attempt(async () => {
          onProgress(`round ${round + 1} of ${rounds}, ${contender.library.id}`);
          const sample = await scenario.round(contender, duration);
          const kept = scenario.metrics.map(({ key }) => [key, sample[key] ?? NaN] as const);
          contender.samples.push(Object.fromEntries(kept));
          scores.get(contender)?.push((sample[key] ?? NaN) * (higherIsBetter ? 1 : -1));
        });
      }
    }
    return contenders;
  } finally {
    await Promise.all(contenders.map((contender) => contender.retire()));
    await redis.deleteOwnKeys();
  }
}
