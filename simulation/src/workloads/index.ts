import { fairSemaphore, latch, semaphore } from './counters.js';
import { deadlock } from './deadlock.js';
import { flight } from './flight.js';
import { election, multiLock, redLock } from './groups.js';
import { handOff } from './hand-off.js';
import { hot, hotFair, hotFlight, hotPermits, hotRead, hotSemaphore, hotWrite } from './hot.js';
import { badKey, fair, fenced, mixed, plain, readWrite, spin } from './locks.js';
import { fairPermits, permits } from './permits.js';
import { stalling } from './stalling.js';
import { tokenLock } from './token-lock.js';
import type { Workload } from './workload.js';

export const WORKLOADS = {
  plain,
  spin,
  fair,
  fenced,
  mixed,
  'read-write': readWrite,
  permits,
  'fair-permits': fairPermits,
  semaphore,
  'fair-semaphore': fairSemaphore,
  latch,
  token: tokenLock,
  multi: multiLock,
  red: redLock,
  election,
  'bad-key': badKey,
  stalling,
  'hand-off': handOff,
  deadlock,
  hot,
  'hot-fair': hotFair,
  'hot-permits': hotPermits,
  'hot-semaphore': hotSemaphore,
  'hot-write': hotWrite,
  'hot-read': hotRead,
  flight,
  'hot-flight': hotFlight,
} satisfies Record<string, Workload>;

export type WorkloadName = keyof typeof WORKLOADS;
