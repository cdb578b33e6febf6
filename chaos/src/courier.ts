import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from './clock.js';
import type { History, Ticket } from './history.js';
import type { Parcel } from './messages.js';
import { Random } from './random.js';
import { workerOf, workersOf } from './settings.js';
import type { WorkerSlot } from './worker-slot.js';

/** Plays the job queue: takes each ticket to other processes than the one that issued it. */
export class Courier {
  private readonly random: Random;

  constructor(
    private readonly history: History,
    private readonly slots: readonly WorkerSlot[],
    private readonly now: Clock,
    private readonly end: AbortSignal,
  ) {
    this.random = new Random(history.settings.seed, 'courier');
  }

  carry({ ticket: issued, text, delays }: Parcel): void {
    const ticket: Ticket = { ...issued, deliveries: [] };
    const { id } = ticket;
    this.history.tickets.push(ticket);
    const others = workersOf(this.history.settings, 'ticket').filter((n) => n !== workerOf(id));
    const recipients = this.random.deal(others);
    for (const delay of delays) {
      const worker = recipients.next().value;
      void sleep(delay, undefined, { ref: false }).then(() => {
        // At first, some workers have yet to start.
        const process = this.slots[worker]?.process;
        if (process === undefined || this.end.aborted) return;
        ticket.deliveries.push({ at: this.now(), process: process.input.process });
        process.deliver({ id, text });
      });
    }
  }
}
