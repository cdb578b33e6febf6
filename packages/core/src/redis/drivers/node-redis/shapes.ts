// What is used of node-redis 5 and 6. It is never imported, since it need not be installed.
import type { NodeAddress } from '../nodes.js';

export interface SocketOptions extends NodeAddress {
  readonly path?: string;
  readonly family?: number;
  readonly tls?: boolean;
  readonly servername?: string;
}

interface BasicAuth {
  readonly username?: string;
  readonly password?: string;
}

interface StreamingProvider {
  readonly type: 'streaming-credentials-provider';
  subscribe(listener: {
    onNext(credentials: BasicAuth): void;
  }): Promise<[credentials: BasicAuth, { dispose(): void }]>;
  onReAuthenticationError(error: Error): void;
}

interface AsyncProvider {
  readonly type: 'async-credentials-provider';
  credentials(): Promise<BasicAuth>;
}

export interface Options {
  readonly url?: string;
  readonly socket?: SocketOptions;
  readonly database?: number;
  readonly username?: string;
  readonly password?: string;
  readonly credentialsProvider?: StreamingProvider | AsyncProvider;
}

export interface Common {
  readonly isOpen: boolean;
}

type OnMessage = (message: string | string[] | null, channel: string) => void;

export interface Client extends Common {
  readonly options?: Options;
  readonly isReady: boolean;
  readonly isPubSubActive: boolean;
  /** How often it has become ready. */
  readonly socketEpoch: number;
  duplicate(overrides: object): Client;
  connect(): Promise<unknown>;
  sendCommand(args: string[], options: object): Promise<unknown>;
  subscribe(channel: string, listener: OnMessage): Promise<unknown>;
  sSubscribe(channel: string, listener: OnMessage): Promise<unknown>;
  unsubscribe(channel: string): Promise<unknown>;
  sUnsubscribe(channel: string): Promise<unknown>;
  on(event: string, listener: (error: Error) => void): Client;
  unref(): void;
  destroy(): void;
}

interface ClusterNode {
  readonly address: string;
  readonly client?: Client;
}

export interface Cluster extends Common {
  readonly masters: ClusterNode[];
  readonly replicas: ClusterNode[];
  nodeClient(node: ClusterNode): Client | Promise<Client>;
}

export interface Sentinel extends Common {
  readonly isReady: boolean;
  readonly identity?: { readonly id: string };
  /** From version 6. */
  duplicate?(this: unknown): unknown;
  getSentinelNode(): NodeAddress | undefined;
  /** Nothing while it has no ready connection to the primary. */
  getMasterNode(): NodeAddress | undefined;
}
