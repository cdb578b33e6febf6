import type { Process } from '../world/process.js';
import type { Reply } from './reply.js';

export interface Request {
  readonly words: readonly string[];
  readonly sender: Process;
  /** When its first copy left. */
  readonly sentAt: number;
}

/** The far end of a connection. */
export interface Peer {
  onReply(request: Request, reply: Reply): void;
  onMessage(channel: string, message: string): void;
  onKilled(): void;
}
