import { unescape } from 'node:querystring';
import type { Engine } from '../engine/engine.js';
import { onAnnouncement } from './announcer.js';
import { answerTo, nodesOf } from './nodes.js';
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

  constructor(private readonly engine: Engine) {}

  find(clientId: string): Promise<ClientProcess | null> {
    const process = this.found.get(clientId) ?? this.lookUp(clientId);
    this.found.set(clientId, process);
    return process;
  }

  private async lookUp(clientId: string): Promise<ClientProcess | null> {
    const [connected, announced] = await Promise.all([
      (this.connected ??= this.readConnectionNames()),
      this.engine.transport.call(onAnnouncement('announcement', clientId)).catch(() => 0),
    ]);
    return connected.get(clientId) ?? processesIn(String(announced))[0]?.[1] ?? null;
  }

  private async readConnectionNames(): Promise<Map<string, ClientProcess>> {
    const lists = nodesOf(this.engine, 'all').map(async (node) =>
      processesIn(String(await answerTo(this.engine, node.client('LIST')))),
    );
    return new Map((await Promise.all(lists.map((list) => list.catch(() => [])))).flat());
  }
}
