import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { hasRedisServer } from '@leasehold/testkit';
import { Command, InvalidArgumentError, Option } from 'commander';
import { printable } from './failure.js';
import { copyIn, LIBRARIES, type Library, peerFromFile } from './libraries.js';
import { allScenarios } from './scenarios/index.js';
import { type Scenario, startsServers, takesPart } from './scenarios/scenario.js';

export interface Options {
  readonly scenarios: readonly Scenario[];
  readonly libraries: readonly Library[];
  readonly duration?: number;
  readonly rounds?: number;
  readonly scale: number;
  readonly rtt: number;
  readonly timeout: number;
  readonly redis?: string;
  readonly out: string;
}

type Flags = Omit<Options, 'scenarios' | 'libraries'> & {
  scenarios?: string[];
  libraries?: string[];
  peer?: Library[];
  against?: string;
};

const HOUR = 3_600_000;

const wholeNumber = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
};

function factor(text: string): number {
  if (Number(text) > 0 && Number(text) <= 10) return Number(text);
  throw new InvalidArgumentError('It must be a number above 0 and at most 10.');
}

const idsOf = (items: readonly { id: string }[]): string[] => items.map(({ id }) => id);

const someOf =
  (known: string[]) =>
  (text: string, earlier: string[] = []) => {
    const ids = text.split(',');
    if (ids.every((id) => known.includes(id))) return [...earlier, ...ids];
    throw new InvalidArgumentError(`Choose from ${known.join(', ')}.`);
  };

function addPeer(path: string, earlier: Library[] = []): Library[] {
  if (!existsSync(path)) throw new InvalidArgumentError('There is no such file.');
  const peer = peerFromFile(path);
  if (idsOf([...LIBRARIES, ...earlier]).includes(peer.id)) {
    throw new InvalidArgumentError('Another library has that name.');
  }
  return [...earlier, peer];
}

function builtCheckout(path: string): string {
  if (existsSync(copyIn(path, LIBRARIES[0] as Library).adapter)) return path;
  throw new InvalidArgumentError('It must be a checkout of Leasehold that has been built.');
}

function isRedisUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, hostname, pathname } = new URL(text);
  return /^rediss?:$/.test(protocol) && hostname !== '' && /^\/?\d*$/.test(pathname);
}

/** Reads the command line. On a bad flag it prints one line and exits. */
export function parseOptions(argv: string[]): Options {
  const groups = new Set(allScenarios(1).flatMap(({ group }) => group ?? []));
  const scenarioIds = [...idsOf(allScenarios(1)), ...groups];
  const libraryIds = idsOf(LIBRARIES);
  const command = new Command('npm run bench --')
    .description('Measures Leasehold against other Redis locks for Node.js.')
    .option('-s, --scenarios <ids>', `any of ${scenarioIds.join(', ')}`, someOf(scenarioIds))
    .option('-l, --libraries <ids>', `any of ${libraryIds.join(', ')}`, someOf(libraryIds))
    .option('-d, --duration <ms>', 'the length of one round', wholeNumber(1, HOUR))
    .option('-r, --rounds <count>', 'the rounds of each scenario', wholeNumber(1, 10_000))
    .option('--scale <factor>', 'multiplies the numbers of holds and waiters', factor, 1)
    .option('--rtt <ms>', 'network delay to add to each round trip', wholeNumber(0, 1_000), 0)
    .addOption(new Option('--redis <url>', 'a server to use').env('BENCH_REDIS_URL'))
    .option('--timeout <ms>', 'when a stalled library counts as hung', wholeNumber(1, HOUR), 10_000)
    .option('--peer <file>', 'the adapter of one more library', addPeer)
    .option('--against <checkout>', 'another build of Leasehold to compare with', builtCheckout)
    .option('-o, --out <directory>', 'where the results go', join(__dirname, '..', 'results'))
    .configureOutput({ outputError: (text, write) => write(`${printable(text)}\n`) })
    .parse(argv);

  const flags = command.opts<Flags>();
  // Checked here because commander's own message would repeat the value, password and all.
  if (flags.redis !== undefined && !isRedisUrl(flags.redis)) {
    command.error('error: --redis must be a URL such as redis://host:6379/0 (rediss:// for TLS)');
  }
  const { against, peer = [] } = flags;
  const chosen = LIBRARIES.filter(({ id }) => flags.libraries?.includes(id) ?? true);
  const ours = chosen.filter(({ role }) => role === 'ours');
  const copies = against === undefined ? [] : ours.map((library) => copyIn(against, library));
  const libraries = [...chosen, ...copies, ...peer];
  const wanted = allScenarios(flags.scale)
    .filter(
      ({ id, group, optIn }) => flags.scenarios?.some((it) => it === id || it === group) ?? !optIn,
    )
    .filter((scenario) => libraries.some((library) => takesPart(library, scenario)));
  if (wanted.length === 0) {
    command.error('error: none of those libraries takes part in those scenarios');
  }
  // With `--redis`, the machine need not have a server to start.
  const unserved =
    flags.redis !== undefined && !hasRedisServer() ? wanted.filter(startsServers) : [];
  if (unserved.length > 0) {
    const reason = `no redis-server found for ${idsOf(unserved).join(', ')}`;
    if (flags.scenarios) command.error(`error: ${reason}: install one, or set REDIS_SERVER`);
    console.error(`skipped: ${reason}`);
  }
  const scenarios = wanted.filter((scenario) => !unserved.includes(scenario));
  return { ...flags, libraries, scenarios };
}
