import { createHash } from 'node:crypto';
import type { EventEmitter } from 'node:events';
import redisLua from './redis-lua.lua.js';

interface Prefixed {
  withKeyPrefix(prefix: string): Prefixed;
}

/** What is used of ioredis-mock 8. */
export interface RedisMock {
  readonly options: { readonly host: string; readonly port: number; readonly keyPrefix?: string };
  /** Emits each message under its channel, for all instances that share data. */
  readonly channels: EventEmitter;
  data: Prefixed;
  expires: Prefixed;
  duplicate(options: object): RedisMock;
  disconnect(): void;
  eval(script: string, ...args: string[]): Promise<string>;
  keys(pattern: string): Promise<string[]>;
  type(key: string): Promise<string>;
}

export function withoutKeyPrefix(mock: RedisMock): RedisMock {
  // A duplicate would write the initial `data` again, and keeps the prefix whatever it is told.
  const copy = mock.duplicate({ data: {}, lazyConnect: true, enableOfflineQueue: true });
  copy.data = mock.data.withKeyPrefix('');
  copy.expires = mock.expires.withKeyPrefix('');
  return copy;
}

/** In Redis no key expires halfway through a script. The mock asks `Date.now` at every command. */
function withTimeStopped<T>(action: (time: number) => T): T {
  const { now } = Date;
  const time = Date.now();
  Reflect.set(Date, 'now', () => time);
  try {
    return action(time);
  } finally {
    Reflect.set(Date, 'now', now);
  }
}

/** Takes the time, and then what EVAL does after the script. Gives the reply as JSON. */
type LuaScript = (...args: string[]) => string;
type Compile = (source: string) => LuaScript;

interface Interpreter {
  readonly compile: Compile;
  readonly scripts: Map<string, LuaScript>;
}

const interpreters = new WeakMap<RedisMock, Interpreter>();

/**
 * The mock starts a new Lua interpreter for each EVAL and compiles the script again, which is nine
 * tenths of its cost. It leaves an interpreter open only if the script fails. So our script passes
 * its compile function out as the key of a command, and then fails on purpose.
 */
function startInterpreter(mock: RedisMock): Interpreter {
  const { data } = mock;
  let compile: Compile | undefined;
  Reflect.set(mock, 'data', { has: (key: Compile) => void (compile = key) });
  mock.eval(redisLua.join(''), '0').catch(() => undefined);
  mock.data = data;
  if (compile === undefined) throw new Error('ERR this ioredis-mock runs no script');
  const interpreter = { compile, scripts: new Map() };
  interpreters.set(mock, interpreter);
  return interpreter;
}

function evaluate(mock: RedisMock, isHash: boolean, [text = '', ...args]: string[]): unknown {
  const { compile, scripts } = interpreters.get(mock) ?? startInterpreter(mock);
  const sha = isHash ? text : createHash('sha1').update(text).digest('hex');
  if (!isHash && !scripts.has(sha)) scripts.set(sha, compile(text));
  const script = scripts.get(sha);
  if (script === undefined) throw new Error('NOSCRIPT No matching script.');
  try {
    return JSON.parse(withTimeStopped((time) => script(String(time), ...args)));
  } catch (thrown) {
    // Lua throws text.
    throw typeof thrown === 'string' ? new Error(thrown) : thrown;
  }
}

/** All in one page. The mock's own SCAN ignores TYPE and misreads escapes. */
async function scan(mock: RedisMock, args: string[]): Promise<unknown> {
  const options = new Map(args.map((word, index) => [index % 2 === 1 && word, args[index + 1]]));
  const keys = await mock.keys(options.get('MATCH') ?? '*');
  const types = await Promise.all(keys.map((key) => mock.type(key)));
  return ['0', keys.filter((_, index) => types[index] === (options.get('TYPE') ?? types[index]))];
}

/** Answers as Redis would, for the commands that a client sends outside its scripts. */
export async function execute(mock: RedisMock, command: string, args: string[]): Promise<unknown> {
  if (command === 'eval' || command === 'evalsha')
    return evaluate(mock, command === 'evalsha', args);
  if (command === 'scan') return scan(mock, args);
  if (command === 'ping') return 'PONG';
  if (command !== 'pubsub') throw new Error(`ERR unknown command '${command}'`);
  const [subcommand, ...channels] = args;
  if (subcommand !== 'NUMSUB') throw new Error(`ERR unknown subcommand '${subcommand}'`);
  return channels.flatMap((channel) => [channel, mock.channels.listenerCount(channel)]);
}
