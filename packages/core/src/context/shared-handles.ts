// Keeps holds off long-lived handles. A pool opens a socket under one request's hold and then runs
// other requests' callbacks on it, which would all re-enter.
import { createHook, executionAsyncResource, type HookCallbacks } from 'node:async_hooks';
import { type Context, storage } from './storage.js';

const SHARED_TYPES = new Set([
  ...['TCPWRAP', 'TCPCONNECTWRAP', 'TCPSERVERWRAP', 'TLSWRAP', 'JSSTREAM', 'UDPWRAP'],
  ...['PIPEWRAP', 'PIPECONNECTWRAP', 'PIPESERVERWRAP', 'MESSAGEPORT', 'WORKER', 'HTTP2SESSION'],
]);
// Switching is costly, and the next hold is often near. This many idle calls take under 1 ms.
const IDLE_CALLS = 5_000;

interface SharedHandle {
  /** What its events run in. A `client.thread` is no hold, and stays. */
  readonly outside: Context | undefined;
  /** For a child process's pipe, what it was opened in. */
  readonly spawnedIn: Context | undefined;
}

const handles = new WeakMap<object, SharedHandle>();
let hasHandles = false;
let liveHolds = 0;
let isOn = false;
let idleCalls = 0;
let nextPipeOfChild = 0;

/** Node 24 then leaves promises alone. Earlier versions hook them all, hence the switching. */
function hookWithoutPromises(callbacks: HookCallbacks) {
  const options = { ...callbacks, trackPromises: false };
  return createHook(options);
}

const marking = hookWithoutPromises({
  init(asyncId, type, _trigger, resource) {
    if (liveHolds === 0) return onIdleCall();
    if (type === 'PROMISE') return;
    // A child's pipes are made straight after it.
    const isOfChild =
      type === 'PROCESSWRAP' || (type === 'PIPEWRAP' && asyncId === nextPipeOfChild);
    if (isOfChild) nextPipeOfChild = asyncId + 1;
    if (SHARED_TYPES.has(type)) mark(resource, isOfChild);
  },
});

const clearing = hookWithoutPromises({
  before() {
    // Nothing is left to inherit, and `enterWith` would restart a storage that has been stopped.
    if (liveHolds === 0) return;
    const resource = executionAsyncResource() as { fd?: number };
    const handle = handles.get(resource);
    if (handle === undefined) return;
    // `exec` calls back when the child has ended or when its last pipe has closed, whichever is later.
    const endsChild = handle.spawnedIn !== undefined && (resource.fd ?? 0) < 0;
    storage.enterWith(endsChild ? handle.spawnedIn : handle.outside);
  },
});

function mark(resource: object, isOfChild: boolean): void {
  const context = storage.getStore();
  if (context?.holds === undefined) return;
  const { thread } = context;
  handles.set(resource, {
    outside: thread && { thread, holds: undefined, visits: undefined },
    spawnedIn: isOfChild ? context : undefined,
  });
  if (!hasHandles) clearing.enable();
  hasHandles = true;
}

function onIdleCall(): void {
  if (++idleCalls < IDLE_CALLS) return;
  isOn = false;
  marking.disable();
  clearing.disable();
}

/** A hold has entered a context, from which a handle could inherit it. Gives what ends that. */
export function guardHandles(): () => void {
  liveHolds++;
  idleCalls = 0;
  if (!isOn) marking.enable();
  if (!isOn && hasHandles) clearing.enable();
  isOn = true;
  return unguardHandles;
}

function unguardHandles(): void {
  liveHolds--;
}
