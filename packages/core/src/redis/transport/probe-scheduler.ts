import { detach } from '../../context/context.js';
import type { Failure } from '../driver.js';
import type { Timed, Timers } from '../../util/timers.js';
import type { Endpoint } from './endpoint.js';
import type { NodeLink } from './node-link.js';
import { probe } from './probe.js';

const FIRST_RETRY_PAUSE = 100;
const LONGEST_RETRY_PAUSE = 5_000;

export interface ProbeSchedulerOptions {
  readonly timers: Timers;
  readonly keyPrefix: string;
  /**
   * How long requests wait for the probe. After that they are sent as to a proxy, which is safe.
   */
  readonly holdBackTime: number;
  readonly open: () => NodeLink;
  /** A new socket may lead to another server. Returns whether requests must wait for the probe. */
  readonly onNewSocket: () => boolean;
  readonly onFound: (endpoint: Endpoint) => void;
  readonly onFailed: (failure: Failure) => void;
  /** Requests are no longer held back. */
  readonly onAdmitted: () => void;
}

/** Decides when an address is probed: before its first request, and again on each new socket. */
export class ProbeScheduler {
  private isDue = true;
  private isUrgent = true;
  private isProbing = false;
  private socket: unknown;
  private links: NodeLink[] = [];
  private holdingBack: Timed | undefined;
  private failures = 0;
  private notBefore = 0;
  private closed = false;

  constructor(private readonly options: ProbeSchedulerOptions) {}

  /** Starts a probe if one is due, and says whether requests may be sent. Pass the ready socket. */
  admitsRequests(socket: unknown): boolean {
    const isNewSocket = socket !== undefined && socket !== this.socket;
    if (isNewSocket) {
      this.isDue ||= this.socket !== undefined;
      if (this.isDue) this.isUrgent = this.options.onNewSocket();
      this.socket = socket;
      this.notBefore = 0;
    }
    if (
      this.isDue &&
      !this.isProbing &&
      !this.closed &&
      this.options.timers.now() >= this.notBefore
    ) {
      detach(() => void this.run());
    }
    return this.holdingBack === undefined;
  }

  close(): void {
    this.closed = true;
    for (const link of this.links) link.end();
    this.stopHoldingBack();
  }

  private async run(): Promise<void> {
    const { timers, open, keyPrefix, holdBackTime, onFound } = this.options;
    const openLink = (): NodeLink => {
      if (this.closed) throw new Error('The client is closed');
      return open();
    };
    this.isProbing = true;
    if (this.isUrgent)
      this.holdingBack = timers.unlessAnswered(holdBackTime, () => this.admitRequests());
    this.isDue = false;
    const endpoint = await probe(openLink, keyPrefix, timers.random, this.links).catch(
      (failure: Failure) => failure,
    );
    // Requests wait for one probe at most, however often the socket changes.
    this.isProbing = this.isUrgent = false;
    this.links = [];
    if (this.closed) return;
    if (endpoint instanceof Error) {
      this.isDue = true;
      this.notBefore =
        timers.now() + timers.backOff(this.failures++, FIRST_RETRY_PAUSE, LONGEST_RETRY_PAUSE);
      this.options.onFailed(endpoint);
    } else if (!this.isDue) {
      // If it is due again, a new socket came meanwhile, and may lead to something else.
      this.failures = 0;
      onFound(endpoint);
    }
    this.admitRequests();
  }

  private admitRequests(): void {
    this.stopHoldingBack();
    this.options.onAdmitted();
  }

  private stopHoldingBack(): void {
    if (this.holdingBack !== undefined) this.options.timers.cancel(this.holdingBack);
    this.holdingBack = undefined;
  }
}
