import { LUA_GLOBALSINDEX, LUA_REGISTRYINDEX, LuaApi } from 'wasmoon-lua5.1';
import { LUA_GLOBALS } from './lua-globals.js';
import { type LuaModule, LuaStack } from './lua-stack.js';
import { Refusal, type Reply } from './reply.js';

const BAD_ARGUMENT = new Refusal('ERR Lua redis lib command arguments must be strings or integers');

/** Real Lua 5.1, as in Redis. Scripts keep no state, so all servers and runs share one. */
export class Lua {
  private readonly stack: LuaStack;
  private readonly compiled = new Map<string, number>();
  private call: (words: string[]) => Reply = () => null;
  /** What a command threw. It is kept from the script, whose `pcall` would swallow it. */
  private thrown: Error | undefined;

  static async load(): Promise<Lua> {
    return new Lua((await LuaApi.initialize()).module as LuaModule);
  }

  private constructor(private readonly c: LuaModule) {
    this.stack = new LuaStack(c);
    const { state } = this.stack;
    const host = c.addFunction(() => this.onCall(), 'ii');
    c._luaL_openlibs(state);
    this.setGlobal('host', () => c._lua_pushcclosure(state, host, 0));
    this.run(LUA_GLOBALS, [], [], this.call);
  }

  run(source: string, keys: string[], args: string[], call: (words: string[]) => Reply): Reply {
    const { c, stack } = this;
    this.call = call;
    this.thrown = undefined;
    this.setGlobal('KEYS', () => stack.push(keys));
    this.setGlobal('ARGV', () => stack.push(args));
    c._lua_rawgeti(stack.state, LUA_REGISTRYINDEX, this.compile(source));
    const hasFailed = c._lua_pcall(stack.state, 0, 1, 0) !== 0;
    const reply = stack.pop();
    if (this.thrown !== undefined) throw this.thrown as Error;
    return hasFailed && typeof reply === 'string' ? new Refusal(`ERR ${reply}`) : reply;
  }

  private compile(source: string): number {
    const { c, stack } = this;
    let reference = this.compiled.get(source);
    if (reference !== undefined) return reference;
    // The chunk's name, which ends with a zero byte, follows its text.
    const text = stack.place(`${source}@user_script\0`);
    if (c._luaL_loadbuffer(stack.state, text, source.length, text + source.length) !== 0) {
      throw new Error(`A script does not compile: ${stack.pop() as string}`);
    }
    this.compiled.set(source, (reference = c._luaL_ref(stack.state, LUA_REGISTRYINDEX)));
    return reference;
  }

  private setGlobal(name: string, pushValue: () => void): void {
    this.stack.push(name);
    pushValue();
    this.c._lua_rawset(this.stack.state, LUA_GLOBALSINDEX);
  }

  /** Returns how many results it has pushed. */
  private onCall(): number {
    const { stack } = this;
    const words = [];
    for (let left = this.c._lua_gettop(stack.state); left > 0; left--) {
      words.push(stack.argumentAt(words.length + 1));
    }
    try {
      stack.push(words.every((word) => word !== undefined) ? this.call(words) : BAD_ARGUMENT);
    } catch (error) {
      this.thrown ??= error as Error;
      stack.push(new Refusal('ERR the model has failed'));
    }
    return 1;
  }
}
