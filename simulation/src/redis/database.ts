import { createHash } from 'node:crypto';
import type { Host } from './commands/command.js';
import { COMMANDS } from './commands/index.js';
import type { Lua } from './lua.js';
import { CommandError, NotModelled, Refusal, type Reply } from './reply.js';

const NO_SCRIPT = new Refusal('NOSCRIPT No matching script. Please use EVAL.');
const READ_ONLY = new Refusal("READONLY You can't write against a read only replica.");

/** Runs commands and scripts. It knows nothing of connections. */
export class Database {
  isReadOnly = false;
  /** While it is set, the answer to everything. */
  refusal: Refusal | undefined;
  readonly scripts = new Map<string, string>();

  constructor(
    private readonly lua: Lua,
    private readonly host: Host,
  ) {}

  execute(words: readonly string[]): Reply {
    if (this.refusal !== undefined) return this.refusal;
    const [name, script = '', keyCount, ...rest] = words;
    if (name !== 'eval' && name !== 'evalsha') return this.call(words);
    if (name === 'eval') this.scripts.set(createHash('sha1').update(script).digest('hex'), script);
    const source = name === 'eval' ? script : this.scripts.get(script);
    if (source === undefined) return NO_SCRIPT;
    const keys = rest.splice(0, Number(keyCount));
    return this.lua.run(source, keys, rest, (command) => this.call(command));
  }

  private call([name = '', ...args]: readonly string[]): Reply {
    const command = COMMANDS[name.toLowerCase()];
    if (command === undefined) throw new NotModelled(name.toUpperCase());
    if (command.isWrite && this.isReadOnly) return READ_ONLY;
    try {
      return command.run(this.host, ...args);
    } catch (error) {
      if (error instanceof CommandError) return new Refusal(error.message);
      throw error;
    }
  }
}
