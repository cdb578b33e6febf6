// A client's way to its Redis, as data that can be sent to another thread.
import tls from 'node:tls';
import { type MappedAddresses, parseNode } from '../nodes.js';
import { type Location, nodesOf, type Password, tlsFor } from './location.js';

export interface Directions {
  readonly location: Location;
  /** The authorities that the sender trusts by default, where a thread can have its own. */
  readonly trusted: string[] | undefined;
}

/** What a driver has found out since it was given its location. */
export interface Findings {
  /** A cluster's present nodes. Those that the location names may be gone. */
  readonly clusterNodes: string[];
  readonly mapped: MappedAddresses;
  readonly login: Password | undefined;
}

/** From Node 22.19. Each thread has its own list. */
const authorities = tls as {
  getCACertificates?(): string[];
  setDefaultCACertificates?(this: void, certificates: string[]): void;
};

// The worker needs only these to connect. The rest tune behaviour, and many are functions.
const NEEDED_TUNING = ['Connector', 'enableReadyCheck', 'role', 'updateSentinels'];

function checkCloneable(options: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(options)) {
    try {
      structuredClone(value);
    } catch {
      // Node's own error would show the function's source, which may hold a secret.
      throw new Error(`the Redis client's option ${name} cannot be cloned. Give it as plain data.`);
    }
  }
}

function asFound(location: Location, { clusterNodes, mapped }: Findings): Location {
  const { server, access, addressMap } = location;
  if (server.kind === 'sentinel') return location;
  // Only the addresses that sentinels or a cluster give are mapped.
  if (server.kind !== 'cluster' && clusterNodes.length === 0) {
    return { ...location, addressMap: undefined };
  }
  return {
    ...location,
    server: { kind: 'cluster', nodes: [...nodesOf(server), ...clusterNodes.map(parseNode)] },
    access:
      server.kind === 'address' ? { ...access, tls: tlsFor(access.tls, server.host) } : access,
    addressMap: mapped.tableFor(addressMap),
    tuning: {},
  };
}

/** Throws if some part cannot be cloned. */
export function directionsTo(given: Location, findings: Findings): Directions {
  const found = asFound(given, findings);
  const { server, access, addressMap: natMap } = found;
  const { username = access.username, password = access.password } = findings.login ?? {};
  const tuning = Object.fromEntries(
    Object.entries(found.tuning).filter(([name]) => NEEDED_TUNING.includes(name)),
  );
  const sentinelTLS = server.kind === 'sentinel' ? server.access.tls : undefined;
  checkCloneable({ tls: access.tls, sentinelTLS, natMap, ...tuning });
  const mayDiffer = (access.tls ?? sentinelTLS) && authorities.setDefaultCACertificates;
  return {
    // The keys that the worker renews have their prefix already.
    location: { ...found, keyPrefix: '', access: { ...access, username, password }, tuning },
    trusted: mayDiffer ? authorities.getCACertificates?.() : undefined,
  };
}

/** Has this thread trust the authorities that the sender does. */
export function trustAsSender({ trusted }: Directions): void {
  // Leave an equal list alone: setting it would drop what OpenSSL's own store also trusts.
  if (trusted && trusted.join() !== authorities.getCACertificates?.().join()) {
    authorities.setDefaultCACertificates?.(trusted);
  }
}
