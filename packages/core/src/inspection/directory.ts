import { unescape } from 'node:querystring';
import type { ClientProcess } from '../api/events.js';
import type { Transport } from '../transport/transport.js';
import { onAnnouncement } from './announcer.js';
import type { Identity } from './script.js';

const CONNECTION_NAME = /(?:^| name=)leasehold:([\da-f-]+):(\d+):(\S*)/g;

function processesIn(text: string): [string, ClientProcess][] {
  return [...text.matchAll(CONNECTION_NAME)].map(([, clientId, pid, host]) => [
    clientId as string,
    { host: unescape(host as string), pid: Number(pid) },
  ]);
}

/** Where the client with this connection name runs. */
export function processIn(text: string): ClientProcess | null {
  return processesIn(text)[0]?.[1] ?? null;
}

/** Finds where clients run. It asks Redis about each only once, and never fails. */
export class Directory {
  private connected: Promise<Map<string, ClientProcess>> | undefined;
  private readonly found = new Map<string, Promise<ClientProcess | null>>();

  constructor(
    private readonly transport: Transport,
    known?: Identity,
  ) {
    if (known) this.found.set(known.id, Promise.resolve(processIn(known.connectionName)));
  }

  find(clientId: string): Promise<ClientProcess | null> {
    const process = this.found.get(clientId) ?? this.lookUp(clientId);
    this.found.set(clientId, process);
    return process;
  }

  private async lookUp(clientId: string): Promise<ClientProcess | null> {
    const [connected, announced] = await Promise.all([
      (this.connected ??= this.readConnectionNames()),
      this.transport.call(onAnnouncement('announcement', clientId).giving(String)).catch(() => 0),
    ]);
    return connected.get(clientId) ?? processIn(String(announced));
  }

  private async readConnectionNames(): Promise<Map<string, ClientProcess>> {
    const lists = this.transport
      .servers('nodes')
      .map(async (server) => processesIn(String(await server('client', 'LIST'))));
    return new Map((await Promise.all(lists.map((list) => list.catch(() => [])))).flat());
  }
}
