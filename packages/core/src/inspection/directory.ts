import { unescape } from 'node:querystring';
import type { Transport } from '../transport/transport.js';
import { onAnnouncement } from './announcer.js';
import type { ClientProcess } from './types.js';

const CONNECTION_NAME = /(?:^| name=)leasehold:([\da-f-]+):(\d+):(\S*)/g;

function processesIn(text: string): [string, ClientProcess][] {
  return [...text.matchAll(CONNECTION_NAME)].map(([, clientId, pid, host]) => [
    clientId as string,
    { host: unescape(host as string), pid: Number(pid) },
  ]);
}

/** Finds where clients run. It asks Redis about each only once, and never fails. */
export class Directory {
  private connected: Promise<Map<string, ClientProcess>> | undefined;
  private readonly found = new Map<string, Promise<ClientProcess | null>>();

  constructor(private readonly transport: Transport) {}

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
    return connected.get(clientId) ?? processesIn(String(announced))[0]?.[1] ?? null;
  }

  private async readConnectionNames(): Promise<Map<string, ClientProcess>> {
    const lists = this.transport
      .servers('nodes')
      .map(async (server) => processesIn(String(await server('client', 'LIST'))));
    return new Map((await Promise.all(lists.map((list) => list.catch(() => [])))).flat());
  }
}
