import type { Keys, KeyText } from '../../redis/protocol/keys.js';
import { Script } from '../../redis/protocol/script.js';
import type { Transport } from '../../redis/transport/transport.js';
import flightLua from './flight.lua.js';

export const script = new Script(flightLua).withUndeclaredKeys();

// A waiter whose subscriber is down looks only now and then.
const SHORTEST_LINGER = 5_000;
const PURPOSES = ['result', 'landed', 'awaited', 'joined', 'forgotten'];

/** How long a waiter is given to come for a result. */
export function lingerOf(transport: Transport): number {
  return Math.max(transport.patience, SHORTEST_LINGER);
}

/** All of a flight's keys, in the order that flight.lua has them. */
export function flightKeys(keys: Keys): KeyText[] {
  return [keys.main, ...PURPOSES.map((purpose) => keys.own(purpose))];
}
