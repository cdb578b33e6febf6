// A process that runs one library. It imports no lock library but through that adapter.
import type { AdapterSettings } from '../adapters/adapter.js';
import { messageOf } from '../failure.js';
import { commandsFor } from './commands.js';
import { commandsForJvm } from './jvm.js';
import { Session } from './session.js';

export interface Request {
  readonly id: number;
  readonly command: string;
  readonly args: unknown[];
}

export type Response = { id: number; result: unknown } | { error: string };

const respond = (response: Response): void => void process.send?.(response);

let commands: Record<string, (...args: never[]) => unknown> = {
  async open(path: string, settings: AdapterSettings) {
    commands = path.endsWith('.java')
      ? await commandsForJvm(path, settings)
      : commandsFor(await Session.start(path, settings));
  },
};

async function serve({ id, command, args }: Request): Promise<void> {
  respond({ id, result: await commands[command]?.(...(args as never[])) });
}

process.on('message', (request: Request) => void serve(request));
// Unhandled rejections come here too, whether from a command or from a task that it left running.
process.on('uncaughtException', (error) => respond({ error: messageOf(error) }));
process.on('disconnect', () => process.exit());
