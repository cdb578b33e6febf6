import { SilenceWatch } from '@leasehold/pubsub';
import type { Clock } from '@leasehold/watchdog';
import { CLOSED, type Commander, Failure, type Link, type LinkListener } from '../driver.js';
import { List, ListItem } from '../../util/list.js';
import { inBackground, soon } from '../../util/timers.js';
import { isReplyError } from './failures.js';

// A link that could not connect is reused for this long, so that requests fail at once rather than
// each opening a socket to a server that is down.
const RECONNECT_PAUSE = 50;

type OnFailure = (failure: Failure) => void;

/**
 * Wraps a driver's link so that it can be used before it is ready, and ends if it falls silent. A
 * command on it runs at most once, and a WAIT on it follows the writes that it must cover.
 */
export class NodeLink implements Commander {
  readonly ready: Promise<void>;
  endedAt: number | undefined = undefined;
  onMessage: LinkListener['onMessage'] | undefined;
  onEnded: (() => void) | undefined;
  wasReady = false;
  private link: Link | undefined;
  private readonly unanswered = new List<ListItem<OnFailure>>();
  private answerCount = 0;
  private readonly silence: SilenceWatch;

  constructor(
    open: (listener: LinkListener) => Link,
    private readonly clock: Clock,
    longestSilence: number,
  ) {
    this.silence = new SilenceWatch(inBackground(clock), longestSilence, {
      isWaiting: () => this.unanswered.size > 0 && this.endedAt === undefined,
      received: () => this.answerCount,
      onSilent: (reason) => this.end(new Failure('unknown', reason)),
    });
    const connected = new Promise<void>((onReady) => {
      this.link = open({
        onReady,
        onMessage: (channel, message) => this.onMessage?.(channel, message),
        onEnd: (failure) => this.end(failure),
      });
    });
    this.ready = this.track(connected);
    this.ready.then(
      () => (this.wasReady = true),
      (failure: Failure) => this.end(failure),
    );
  }

  /** Whether it is time to open another in its place. */
  get isSpent(): boolean {
    if (this.endedAt === undefined) return false;
    return this.wasReady || this.clock.now() > this.endedAt + RECONNECT_PAUSE;
  }

  /** Whether a command would be written at once. */
  get isOpen(): boolean {
    return this.wasReady && this.endedAt === undefined;
  }

  send(command: string, args: string[]): Promise<unknown> {
    return this.use((link) => link.send(command, args));
  }

  use(request: (link: Link) => Promise<unknown>): Promise<unknown> {
    if (!this.wasReady) return this.ready.then(() => this.use(request));
    if (this.endedAt !== undefined) return Promise.reject(new Failure('not sent', CLOSED));
    return this.track(request(this.link as Link));
  }

  /**
   * Like `use` for an open link, but saves a promise. One callback is called, never synchronously.
   */
  ask<T>(
    request: (link: Link) => Promise<T>,
    onAnswer: (answer: T) => void,
    onFailure: OnFailure,
  ): void {
    this.follow(request(this.link as Link), onAnswer, onFailure);
  }

  cork(): void {
    this.link?.cork?.();
  }

  uncork(): void {
    this.link?.uncork?.();
  }

  end(reason = new Failure('unknown', CLOSED)): void {
    if (this.endedAt !== undefined) return;
    this.endedAt = this.clock.now();
    this.silence.stop();
    // If Redis refused the login, the waiting commands were never sent and share that refusal. Once
    // the link has been ready, any of them may have run.
    const outcome = this.wasReady ? 'unknown' : isReplyError(reason) ? 'rejected' : 'not sent';
    for (const { value: onFailure } of this.unanswered.toArray()) {
      soon(() => onFailure(new Failure(outcome, reason.cause)));
    }
    this.link?.close();
    // Later, so that the callers first get their failures.
    this.clock.setImmediate(() => this.onEnded?.());
  }

  /** Settles as `answer` does, or when the link ends. */
  private track<T>(answer: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => this.follow(answer, resolve, reject));
  }

  private follow<T>(answer: Promise<T>, onAnswer: (answer: T) => void, onFailure: OnFailure): void {
    const entry = new ListItem(onFailure);
    this.unanswered.push(entry);
    this.silence.start();
    answer.then(
      (value) => this.onHeard(entry) && onAnswer(value),
      (failure: Failure) => this.onHeard(entry) && onFailure(failure),
    );
  }

  /** False if the link has ended, and so has failed the request already. */
  private onHeard(entry: ListItem<OnFailure>): boolean {
    if (this.endedAt !== undefined) return false;
    this.unanswered.remove(entry);
    this.answerCount++;
    return true;
  }
}
