export const DEFAULT_HOST = '127.0.0.1';
export const DEFAULT_PORT = 6379;

export interface NodeAddress {
  readonly host?: string | undefined;
  readonly port?: number | undefined;
}

/** Where to reach the nodes that announce another address: `natMap` or `nodeAddressMap`. */
export type AddressMap =
  Record<string, NodeAddress> | ((node: string) => NodeAddress | null | undefined);

export function nameOf({ host, port }: NodeAddress): string {
  return `${host ?? DEFAULT_HOST}:${port ?? DEFAULT_PORT}`;
}

export function parseNode(node: string): { host: string; port: number } {
  const colon = node.lastIndexOf(':');
  return { host: node.slice(0, colon), port: Number(node.slice(colon + 1)) };
}

/**
 * Records what an address map has answered, since a function cannot be sent to the worker thread.
 */
export class MappedAddresses {
  private readonly answers: Record<string, NodeAddress> = {};

  note(announced: string, located: string): string {
    this.answers[announced] = parseNode(located);
    return located;
  }

  tableFor(map: AddressMap | undefined): AddressMap | undefined {
    return typeof map === 'function' ? this.answers : map;
  }
}

export function locateIn(map: AddressMap | undefined, node: string): string {
  const mapped = typeof map === 'function' ? map(node) : map?.[node];
  return mapped ? nameOf(mapped) : node;
}
