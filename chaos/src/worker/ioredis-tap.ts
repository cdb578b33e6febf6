import type { Command } from 'ioredis';
import type { WireTap } from './wire-tap.js';

/** The prototype of ioredis's `Redis` or `Cluster`. */
export interface Sender {
  readonly stream?: unknown;
  readonly options?: object;
  sendCommand: (command: Command, ...rest: never[]) => unknown;
  emit: (event: string, ...args: unknown[]) => boolean;
}

// A resend, a redirection and a cluster's node all pass the same command again.
const seen = new WeakSet<Command>();

/**
 * Shows the tap all that the clients of one ioredis class send and hear. `isGivenUp` says that the
 * library no longer listens to a client's answers.
 */
export function tapIoredis(
  sender: Sender,
  tap: WireTap,
  isGivenUp?: (client: Sender) => boolean,
): void {
  const { sendCommand, emit } = sender;
  sender.sendCommand = function (command, ...rest) {
    if (!seen.has(command)) {
      seen.add(command);
      const { stream } = this;
      const isIgnored = (): boolean => this.stream !== stream || isGivenUp?.(this) === true;
      tap.onCommand(command.name, command.args, command.promise, isIgnored);
    }
    return sendCommand.call(this, command, ...rest);
  };
  sender.emit = function (event, ...args) {
    if (event === 'message' || event === 'smessage')
      tap.onMessage(String(args[0]), String(args[1]));
    return emit.call(this, event, ...args);
  };
}
