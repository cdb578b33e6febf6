import { unescape } from 'node:querystring';
import type { ClientProcess } from '../api/events.js';
import { Keys } from '../redis/protocol/keys.js';
import { Operation } from '../redis/protocol/operation.js';
import type { Transport } from '../redis/transport/transport.js';
import { onHolds } from '../lease/records/hold-records.js';
import { shortIdOf } from '../lease/records/record-ids.js';
import { type Identity, recordsScript } from '../lease/records/script.js';

const LIST_LIFE = 10_000;
const CONNECTION_NAME = /(?:^| name=)leasehold:([\da-f-]+):(\d+):(\S*)/g;

function processesIn(text: string): [string, ClientProcess][] {
  return [...text.matchAll(CONNECTION_NAME)].flatMap(([, clientId = '', pid, host = '']) => {
    const process = { host: unescape(host), pid: Number(pid) };
    return [clientId, shortIdOf(clientId)].map((id): [string, ClientProcess] => [id, process]);
  });
}

/** Where the client with this connection name runs. */
export function processIn(text: string): ClientProcess | null {
  return processesIn(text)[0]?.[1] ?? null;
}

/** Finds where clients run. It asks Redis about each only once, and never fails. */
export class Directory {
  private connected: Promise<Map<string, ClientProcess>> | undefined;
  private listedAt = 0;
  private readonly found = new Map<string, Promise<ClientProcess | null>>();

  constructor(
    private readonly transport: Transport,
    known?: Identity,
  ) {
    if (known) this.found.set(known.id, Promise.resolve(processIn(known.connectionName)));
  }

  /** One that asks about each client again. CLIENT LIST is slow on a large server, so that is kept for a while. */
  afresh(): Directory {
    const { transport, connected, listedAt } = this;
    const isRecent = transport.connection.timers.now() - listedAt < LIST_LIFE;
    return Object.assign(new Directory(transport), isRecent && { connected, listedAt });
  }

  /** It takes a client's id, or the short form that its permits have. */
  find(clientId: string): Promise<ClientProcess | null> {
    const process = this.found.get(clientId) ?? this.lookUp(clientId);
    this.found.set(clientId, process);
    return process;
  }

  private async lookUp(clientId: string): Promise<ClientProcess | null> {
    const keyOfFormat1 = new Keys('', clientId, { checksSlots: true }).own('client').toString();
    const readings = [
      onHolds('readHold', clientId, ['']),
      new Operation(recordsScript, 'readClient', clientId, [keyOfFormat1], []),
    ].map((reading) => {
      const last = reading.giving((reply) => String((reply as string[]).at(-1)));
      return this.transport.call(last).catch(() => '');
    });
    const [connected, ...stored] = await Promise.all([
      (this.connected ??= this.readConnectionNames()),
      ...readings,
    ]);
    return connected.get(clientId) ?? processIn(stored.find(Boolean) ?? '');
  }

  private async readConnectionNames(): Promise<Map<string, ClientProcess>> {
    this.listedAt = this.transport.connection.timers.now();
    const lists = this.transport
      .servers('nodes')
      .map(async (server) => processesIn(String(await server('client', 'LIST'))));
    return new Map((await Promise.all(lists.map((list) => list.catch(() => [])))).flat());
  }
}
