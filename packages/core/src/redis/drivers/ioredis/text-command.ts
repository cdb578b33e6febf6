import type { Command } from 'ioredis';
import { ioredis } from './library.js';

const AS_TEXT = { replyEncoding: 'utf8' } as const;

/** What ends one argument and starts another of this many bytes. */
const headerFor = (length: number): string => `\r\n$${length}\r\n`;
const HEADERS = Array.from({ length: 256 }, (_, length) => headerFor(length));

type Explain = (error: Error) => Error;

let TextCommand: (new (name: string, args: string[], explain: Explain) => Command) | undefined;

/** A command whose arguments are all text, which spares most of what ioredis does with each. */
export function textCommand(name: string, args: string[], explain: Explain): Command {
  return new (TextCommand ??= defineTextCommand())(name, args, explain);
}

// In a function, so that ioredis is not loaded with this file.
const defineTextCommand = () =>
  class extends ioredis().Command {
    constructor(name: string, args: string[], explain: Explain) {
      // Given to the constructor, the arguments would be flattened and converted.
      super(name, [], AS_TEXT);
      this.args = args;
      // Wrap `reject`, since a `catch` would make a promise, which is slow while async hooks are
      // on.
      const { reject } = this;
      this.reject = (error) => reject(explain(error));
    }

    /** Counts bytes once for the whole command, where ioredis does so for each argument. */
    override toWritable(socket: object): string | Buffer {
      const { name, args } = this;
      let text = `*${args.length + 1}\r\n$${name.length}\r\n${name}`;
      for (const each of args) {
        // Instrumentation that wraps `sendCommand` may have put in an argument that is not text.
        if (typeof each !== 'string') return super.toWritable(socket);
        text += (HEADERS[each.length] ?? headerFor(each.length)) + each;
      }
      text += '\r\n';
      return Buffer.byteLength(text) === text.length ? text : super.toWritable(socket);
    }
  };
