import { LuaType } from 'wasmoon-lua5.1';
import { Refusal, type Reply, Status } from './reply.js';

type Export =
  | 'malloc'
  | 'realloc'
  | `luaL_${'newstate' | 'openlibs' | 'loadbuffer' | 'ref'}`
  | `lua_push${'boolean' | 'number' | 'lstring' | 'cclosure'}`
  | `lua_to${'boolean' | 'number' | 'lstring'}`
  | `lua_raw${'get' | 'geti' | 'set' | 'seti'}`
  | `lua_${'createtable' | 'gettop' | 'settop' | 'type' | 'pcall'}`;

/** Lua's C API. The package's own wrappers take text for UTF-8, and a permit's id is not. */
export type LuaModule = Record<`_${Export}`, (...args: number[]) => number> & {
  readonly HEAPU8: Uint8Array;
  readonly HEAPU32: Uint32Array;
  addFunction(callback: () => number, signature: string): number;
};

/** Moves values to and from one Lua state, by Redis's rules of conversion. */
export class LuaStack {
  readonly state: number;
  private readonly lengthCell: number;
  private scratch = 0;
  private scratchSize = 0;
  private bytes = Buffer.alloc(0);

  constructor(private readonly c: LuaModule) {
    this.state = c._luaL_newstate();
    this.lengthCell = c._malloc(4);
  }

  /** Copies text into Lua's memory, where it stays until the next call. */
  place(text: string): number {
    if (text.length >= this.scratchSize) {
      this.scratchSize = 2 * text.length + 1;
      this.scratch = this.c._realloc(this.scratch, this.scratchSize);
    }
    this.memory.write(text, this.scratch, 'latin1');
    return this.scratch;
  }

  push(reply: Reply): void {
    const { c, state } = this;
    if (typeof reply === 'string') c._lua_pushlstring(state, this.place(reply), reply.length);
    else if (typeof reply === 'number') c._lua_pushnumber(state, reply);
    else if (reply === null) c._lua_pushboolean(state, 0);
    else if (Array.isArray(reply)) {
      c._lua_createtable(state, reply.length, 0);
      for (const [index, item] of reply.entries()) {
        this.push(item);
        c._lua_rawseti(state, -2, index + 1);
      }
    } else {
      c._lua_createtable(state, 0, 1);
      this.push(reply instanceof Status ? 'ok' : 'err');
      this.push(reply.text);
      c._lua_rawset(state, -3);
    }
  }

  pop(): Reply {
    const reply = this.top();
    this.c._lua_settop(this.state, -2);
    return reply;
  }

  /** An argument of `redis.call`, or nothing if it is neither text nor a number. */
  argumentAt(index: number): string | undefined {
    const type = this.typeAt(index);
    if (type === LuaType.Number) return String(this.c._lua_tonumber(this.state, index));
    return type === LuaType.String ? this.textAt(index) : undefined;
  }

  private top(): Reply {
    const { c, state } = this;
    const type = this.typeAt(-1);
    if (type === LuaType.String) return this.textAt(-1);
    if (type === LuaType.Number) return Math.trunc(c._lua_tonumber(state, -1)) + 0;
    if (type === LuaType.Boolean) return c._lua_toboolean(state, -1) ? 1 : null;
    if (type !== LuaType.Table) return null;
    const [error, status] = [this.field('err'), this.field('ok')];
    if (typeof error === 'string') return new Refusal(error);
    if (typeof status === 'string') return new Status(status);
    const items: Reply[] = [];
    for (;;) {
      c._lua_rawgeti(state, -1, items.length + 1);
      const isEnd = this.typeAt(-1) === LuaType.Nil;
      const item = this.pop();
      if (isEnd) return items;
      items.push(item);
    }
  }

  private field(name: string): Reply {
    this.push(name);
    this.c._lua_rawget(this.state, -2);
    return this.pop();
  }

  private typeAt(index: number): LuaType {
    return this.c._lua_type(this.state, index);
  }

  private textAt(index: number): string {
    const start = this.c._lua_tolstring(this.state, index, this.lengthCell);
    const length = this.c.HEAPU32[this.lengthCell / 4] as number;
    return this.memory.toString('latin1', start, start + length);
  }

  private get memory(): Buffer {
    // A view is emptied when the memory grows.
    if (this.bytes.length === 0) this.bytes = Buffer.from(this.c.HEAPU8.buffer as ArrayBuffer);
    return this.bytes;
  }
}
