import { createHash } from 'node:crypto';
import batchLua from './batch.lua.js';
import preludeLua from './prelude.lua.js';
import voidLua from './void.lua.js';

/** What importing a `.lua` file gives: the texts of the files that it includes, and then its own. */
type Lua = readonly string[];

/** What Redis is sent to run a script. */
interface ScriptText {
  readonly source: string;
  readonly sha: string;
}

/** A script as data, for another thread. */
export interface ScriptParts {
  readonly opening: string;
  readonly body: string;
  readonly flags: string;
}

// A comment to Redis. Dragonfly otherwise refuses such a script, and reads this only at the top.
const UNDECLARED_KEYS = '--!df flags=allow-undeclared-keys\n';

let scriptCount = 0;

/** Lua files joined into one script, which runs a batch of their actions. See prelude.lua. */
export class Script {
  readonly id = scriptCount++;
  private opening = voidLua.join('');
  private body: string;
  private flags = '';
  /** The actions that Lua runs only once, however often they are sent. */
  readonly once: ReadonlySet<string>;
  private readonly texts = new Map<number, ScriptText>();

  constructor(...files: Lua[]) {
    this.body = [...new Set([preludeLua, ...files, batchLua].flat())].join('\n');
    this.once = new Set(this.body.match(/(?<=^function once\.)\w+/gm));
  }

  static from(parts: ScriptParts): Script {
    return Object.assign(new Script(), parts);
  }

  get parts(): ScriptParts {
    return { opening: this.opening, body: this.body, flags: this.flags };
  }

  /** Adds Lua that runs before anything is defined, and may answer for the whole batch. */
  withShortcut(shortcut: Lua): this {
    this.body = `${shortcut.join('')}\n${this.body}`;
    return this;
  }

  /** Adds a shortcut that comes before void.lua too, and so must itself honour the receipt. */
  withFirstShortcut(shortcut: Lua): this {
    this.opening = `${shortcut.join('')}\n${this.opening}`;
    return this;
  }

  /** Says that its actions touch keys whose names they work out themselves. */
  withUndeclaredKeys(): this {
    this.flags = UNDECLARED_KEYS;
    return this;
  }

  /**
   * If SELECT is refused on any reconnect, ioredis carries on in db 0, and resends there what was
   * unanswered. So for another db the script selects it itself, which lasts only until it ends.
   *
   * Sent on by an ASK, a script runs on the node that its slot is moving to. It must create no key
   * there that it has not declared: the old node may have that too, and MIGRATE would then fail.
   */
  textFor(db: number, isAsked = false): ScriptText {
    const variant = isAsked ? -1 - db : db;
    let text = this.texts.get(variant);
    if (text === undefined) {
      const select = db === 0 ? '' : `redis.call('select', ${db})\n`;
      const source =
        this.flags + select + `local isAsked = ${isAsked}\n` + this.opening + this.body;
      text = { source, sha: createHash('sha1').update(source).digest('hex') };
      this.texts.set(variant, text);
    }
    return text;
  }
}
