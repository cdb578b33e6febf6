import type { HandOverInLine, Line, LineChannels, LineResult, Standing } from '../../line/line.js';
import type { Attempt, ReleaseResult } from '../../line/waitable.js';
import type { HashLock } from '../../lock/hash-lock.js';
import {
  type Argument,
  numberAt,
  type Operation,
  type Reply,
} from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
import hashLua from '../shared/hash.lua.js';
import javaHolderLua from '../shared/java-holder.lua.js';
import placesLua from '../shared/places.lua.js';
import { attemptResult, handOverResult, releaseResult } from '../../lease/results.js';
import lineLua from './line.lua.js';
import mutexLua from './mutex.lua.js';
import turnsLua from './turns.lua.js';

// Its keys are undeclared, so that where they are out of reach the script can go on without them.
export const lineScript = new Script(
  hashLua,
  mutexLua,
  placesLua,
  turnsLua,
  javaHolderLua,
  lineLua,
).withUndeclaredKeys();

const LONGEST_WINDOW = 50;

/** How long an outsider that is as near to Redis as we are needs to take a free lock. */
export function offerWindow({ transport }: HashLock): number {
  return Math.min(Math.ceil(3 + 2 * transport.roundTrip), LONGEST_WINDOW);
}

export function placeOf(owner: string, { lease }: Standing): string {
  return `${owner} ${lease}`;
}

export function flagsOf({ staying }: Attempt, { heardOutsider }: Standing): string {
  return (staying ? 's' : '') + (heardOutsider ? 'h' : '');
}

export function channelsOf({ keys, names }: HashLock, kind: 'line' | 'queue'): LineChannels {
  return {
    lock: String(keys.lockChannel),
    members: String(keys.own('turn', `:${kind}`)),
    own: String(keys.own('turn', `:${names.clientId}`)),
  };
}

export function lineResult(reply: Reply): LineResult {
  return { ...attemptResult(reply), arrival: numberAt(reply, 2) };
}

function handOverInLine(reply: Reply): HandOverInLine {
  return { ...handOverResult(reply), arrival: numberAt(reply, 2) };
}

/** Makes a request of line.lua, with a fenced lock's token key if it `attempts`. */
type Requests = (action: string, args: Argument[], attempts?: boolean) => Operation;

/** The requests of a contended plain lock. See line.lua. */
export class MutexLine implements Line {
  constructor(
    private readonly lock: HashLock,
    private readonly request: Requests,
  ) {}

  get key(): string {
    return this.lock.keys.main;
  }

  channels(): LineChannels {
    return channelsOf(this.lock, 'line');
  }

  acquire(attempt: Attempt, standing: Standing): Operation<LineResult> {
    const { owner, ttl } = attempt;
    const flags =
      flagsOf(attempt, standing) + (standing.yields ? `y${offerWindow(this.lock)}` : '');
    const args = [placeOf(owner, standing), ttl, standing.arrival, flags];
    return this.request('acquireInLine', args, true).giving(lineResult).replicated();
  }

  handOver(
    holder: string,
    { owner, ttl }: Attempt,
    standing: Standing,
    goesFirst: boolean,
  ): Operation<HandOverInLine> {
    const attempt = [placeOf(owner, standing), ttl, standing.arrival, goesFirst ? 'sn' : 's'];
    const args = [holder, offerWindow(this.lock), ...attempt];
    return this.request('handOverInLine', args, true).giving(handOverInLine);
  }

  release(holder: string): Operation<ReleaseResult> {
    return this.request('releaseInLine', [holder, offerWindow(this.lock)]).giving(releaseResult);
  }

  leave(owner: string, standing: Standing): Operation {
    return this.request('leaveLine', [placeOf(owner, standing), offerWindow(this.lock)]);
  }
}
