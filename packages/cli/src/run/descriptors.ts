// Which file descriptors this process was given, as opposed to those that Node opened for itself.
// Close-on-exec would tell them apart, but at start-up Node sets it on every descriptor below 16,
// and from there on up to the first gap. Only Linux shows enough to do without.
import type { IOType } from 'node:child_process';
import { constants, readdirSync, readFileSync, readlinkSync } from 'node:fs';

const STANDARD_STREAMS = 3;
const ALWAYS_MARKED = 16;
const O_CLOEXEC = 0o2000000;
const O_ACCMODE = 0o3;

interface Descriptor {
  readonly fd: number;
  /** A path, or a kind such as `pipe:[4711]`. */
  readonly target: string;
  readonly flags: number;
}

/** Reads something of each descriptor of a process, given its number and its target. */
function readEach<T>(pid: number | 'self', read: (fd: number, target: string) => T): T[] {
  let entries: string[];
  try {
    entries = readdirSync(`/proc/${pid}/fd`);
  } catch {
    // There is no /proc, or the process has ended or is another user's.
    return [];
  }
  return entries.flatMap((entry) => {
    try {
      return [read(Number(entry), readlinkSync(`/proc/${pid}/fd/${entry}`))];
    } catch {
      // It was closed after the listing, as the listing's own is.
      return [];
    }
  });
}

function describeOwn(fd: number, target: string): Descriptor {
  const info = readFileSync(`/proc/self/fdinfo/${fd}`, 'latin1');
  return { fd, target, flags: parseInt(/^flags:\s*(\d+)/m.exec(info)?.[1] ?? '', 8) };
}

/** The descriptors of Node's event loops: pollers, counters, and pipes from Node to itself. */
function ofEventLoops(open: readonly Descriptor[]): Descriptor[] {
  const hasEnd = (pipe: string, mode: number): boolean =>
    open.some(({ target, flags }) => target === pipe && (flags & O_ACCMODE) === mode);
  // A parent may give us both ends of a pipe too, as make does for its job server.
  const ofParent = new Set(readEach(process.ppid, (_, target) => target));
  const isOwnPipe = (target: string): boolean =>
    target.startsWith('pipe:') &&
    hasEnd(target, constants.O_RDONLY) &&
    hasEnd(target, constants.O_WRONLY) &&
    !ofParent.has(target);
  return open.filter(
    ({ target, flags }) =>
      (flags & O_CLOEXEC) !== 0 && (target.startsWith('anon_inode:') || isOwnPipe(target)),
  );
}

/** The channel from a Node process that forked us. Node has removed its variable from `env`. */
function channelToParent(): number | undefined {
  if (process.channel === undefined) return undefined;
  const environment = readFileSync('/proc/self/environ', 'latin1');
  return Number(/(?:^|\0)NODE_CHANNEL_FD=(\d+)/.exec(environment)?.[1]);
}

/** The descriptors that this process was started with, besides the standard streams. */
export function inheritedDescriptors(): number[] {
  const open = process.platform === 'linux' ? readEach('self', describeOwn) : [];
  if (open.length === 0) return [];
  const loops = ofEventLoops(open).map(({ fd }) => fd);
  // Node opens its event loops before anything else, and they fill every gap up to this one. So a
  // marked descriptor is inherited if it is below this and not theirs, and is Node's if it is above.
  const firstGap = loops.sort((a, b) => a - b).find((fd) => fd >= ALWAYS_MARKED) ?? 0;
  const channel = channelToParent();
  return open
    .filter(({ fd, flags }) => (flags & O_CLOEXEC) === 0 || (fd < firstGap && !loops.includes(fd)))
    .map(({ fd }) => fd)
    .filter((fd) => fd >= STANDARD_STREAMS && fd !== channel);
}

/** A child's `stdio`, with the standard streams and these descriptors at the numbers they have. */
export function stdioWith(descriptors: readonly number[]): (IOType | 'ipc' | number)[] {
  // One place more than is needed, so that there is always a free one for a channel.
  const length = Math.max(STANDARD_STREAMS - 1, ...descriptors) + 2;
  const passed = new Set(descriptors);
  return Array.from({ length }, (_, fd) =>
    fd < STANDARD_STREAMS || passed.has(fd) ? fd : 'ignore',
  );
}
