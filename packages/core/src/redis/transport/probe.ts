// Finds out what is behind an address. It writes nothing, and has a connection of its own, because
// twemproxy hangs up on what it does not know and a client would resend that for ever.
import type { Random } from '../../util/timers.js';
import { CLOSED, Failure, helloField } from '../driver.js';
import { CLUSTER, type Endpoint, isDragonfly, SERVER, SHARDED } from './endpoint.js';
import { isReplyError, isUpstreamFailure } from './failures.js';
import type { NodeLink } from './node-link.js';

// With this many keys, two equal shards are mistaken for one server once in eight million probes.
const SAMPLE_KEYS = 24;
const SPANNING_KEYS = 4;
const WHO_RUNS_THIS = "return string.match(redis.call('info', 'server'), 'run_id:(%x+)')";
const DENIED = /NOPERM|ACL failure|can't run this command/;
const TEMPORARY = /^(NOAUTH|WRONGPASS|ERR AUTH|LOADING|BUSY|CLUSTERDOWN|MASTERDOWN|ERR max number)/;
// Redis says these to a new connection, and closes it.
const REFUSES_CONNECTION = /^(ERR max number|DENIED)/;

/** A reply, which may be an error. */
type Answer = unknown;

function says(answer: Answer, pattern: RegExp): answer is Error {
  return answer instanceof Error && pattern.test(answer.message);
}

function isRefused(answer: Answer): boolean {
  return answer instanceof Error && !says(answer, DENIED);
}

function judge([hello, keyless, spanning, ...runIds]: Answer[]): Endpoint {
  const scripts = [keyless, spanning, ...runIds];
  const mode = helloField(hello, 'mode');
  const checksSlots = says(spanning, /CROSSSLOT/) || mode === 'cluster';
  if (mode === 'sentinel') return { kind: 'sentinel', checksSlots };
  if (helloField(hello, 'server').includes('proxy')) return { kind: 'proxy', checksSlots };
  if (runIds.some((answer) => says(answer, /^(MOVED|ASK) /))) return CLUSTER;
  const failure = [hello, ...scripts].find((answer) => says(answer, TEMPORARY));
  if (failure !== undefined) throw failure;
  if (checksSlots && !isRefused(hello)) {
    return isDragonfly(hello) ? { ...SHARDED, isDragonfly: true } : SHARDED;
  }

  const servers = new Set(runIds.filter((answer) => typeof answer === 'string'));
  const failsUpstream = scripts.some((each) => each instanceof Error && isUpstreamFailure(each));
  if (isRefused(keyless) || servers.size > 1 || failsUpstream)
    return { kind: 'proxy', checksSlots };
  // If an ACL denies INFO to scripts, go by the other answers.
  const hasOneRunId = runIds.every((answer) => typeof answer === 'string' || says(answer, DENIED));
  const isProven = hasOneRunId && !isRefused(hello) && !isRefused(spanning);
  return isProven ? SERVER : { kind: 'unproven', checksSlots };
}

function ask(link: NodeLink, command: string, ...args: (string | number)[]): Promise<Answer> {
  return link
    .send(command, args.map(String))
    .catch((error: Error) => (isReplyError(error) ? error : Promise.reject(error)));
}

function unlessHungUp(error: unknown): undefined {
  if (!says(error, /^Connection is closed|ECONNRESET|EPIPE/)) throw error;
}

/**
 * Rejects if Redis cannot answer yet. Each link from `open` is ended after use, and is added to
 * `links`, so that a caller can end it sooner.
 */
export async function probe(
  open: () => NodeLink,
  keyPrefix: string,
  random: Random,
  links: NodeLink[] = [],
): Promise<Endpoint> {
  const keys = Array.from({ length: SAMPLE_KEYS }, () => `${keyPrefix}probe:${random.uuid()}`);
  const examine = async (link: NodeLink): Promise<Endpoint> =>
    judge(
      await Promise.all([
        ask(link, 'hello'),
        ask(link, 'eval', 'return 1', 0),
        // Send few keys, since Redis hangs up on a long command from a client that has not logged
        // in.
        ask(link, 'eval', 'return 1', SPANNING_KEYS, ...keys.slice(0, SPANNING_KEYS)),
        ...keys.map((key) => ask(link, 'eval', WHO_RUNS_THIS, 1, key)),
      ]),
    );

  const connect = (): NodeLink => {
    const link = open();
    links.push(link);
    return link;
  };
  const connectAndPing = async (): Promise<NodeLink> => {
    const link = connect();
    const pong = await ask(link, 'ping');
    if (says(pong, REFUSES_CONNECTION)) throw pong;
    return link;
  };

  try {
    const found = await examine(connect()).catch(unlessHungUp);
    if (found !== undefined) return found;
    // Either a proxy or a broken network hung up. A proxy does it again, and only to the link that
    // asks. A restart or an outage would take an idle link with it.
    const idle = await connectAndPing();
    const foundAgain = await examine(await connectAndPing()).catch(unlessHungUp);
    if (foundAgain !== undefined) return foundAgain;
    const pong = await ask(idle, 'ping');
    // A link whose login was refused answers everything with that refusal, and so shows nothing.
    if (!idle.isOpen) throw pong instanceof Error ? pong : new Failure('unknown', CLOSED);
    return { kind: 'proxy', checksSlots: false };
  } finally {
    for (const link of links) link.end();
  }
}
