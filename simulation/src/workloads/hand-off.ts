import type { Hold } from '@leasehold/core';
import { detach } from '@leasehold/core/dist/internal.js';
import type { Ticket } from '../ledger/call.js';
import type { Belief, Held } from '../ledger/held.js';
import type { Resource } from '../ledger/resource.js';
import { actionsOf } from '../network/requests.js';
import type { Application } from '../world/application.js';
import type { World } from '../world/world.js';
import { declareAnyLock } from './any-lock.js';
import { takeTurn, type Target } from './lock-turn.js';
import { Task } from './task.js';
import type { Workload } from './workload.js';

/** For each owner that has handed off, who has the lock in its place. Only the request says. */
function watchBearers({ events }: World): ReadonlyMap<string, string> {
  const bearers = new Map<string, string>();
  events.on('executed', ({ request }) => {
    for (const { action, args } of actionsOf(request)) {
      const [, , owner = '', bearer = ''] = args.map((arg) => arg.replace(/:write$/, ''));
      if (action === 'handOff') bearers.set(owner, bearer);
    }
  });
  return bearers;
}

/** Until somebody tries to claim it, a ticket is a hold, which excludes others like any. */
function recordTicket({ ledger }: World, { call }: Held, ticket: Ticket): void {
  const [resource] = call.resources as [Resource];
  const look = (): Belief => {
    const validUntil = ticket.attempts > 0 ? -Infinity : ticket.askedAt + ticket.life;
    return { validUntil, stakes: [{ resource, owner: ticket.bearer, validUntil }] };
  };
  const { process, name } = call.thread;
  const { resources, weight } = call;
  const thread = { name, process };
  ledger.grant({
    call: {
      thread,
      label: 'handOff',
      resources,
      weight,
      wait: 0,
      lease: ticket.life,
      startedAt: ticket.askedAt,
      ticket,
    },
    isRenewed: false,
    look,
  });
}

/** Holders that pass a lock to a job, which a queue delivers late, twice or never. */
export const handOff: Workload = {
  prepare(world, name, random) {
    const targetFor = declareAnyLock(world, name, random);
    const bearers = watchBearers(world);
    const applications = new Set<Application>();
    let jobs = 0;

    async function issue(task: Task, hold: Hold, held: Held): Promise<Ticket | undefined> {
      const [life, askedAt] = [Math.ceil(task.random.duration(20, 2_000)), world.loop.now];
      let text: string | undefined;
      await world.ledger.release(
        held,
        async () => (text = await hold.handOff(life)),
        `handOff(${life})`,
      );
      if (text === undefined) return undefined;
      const bearer = bearers.get(hold.owner) as string;
      const ticket = { text, bearer, life, askedAt, givenAt: world.loop.now, attempts: 0 };
      recordTicket(world, held, ticket);
      return ticket;
    }

    /** Ends with the job, or with its process. */
    async function deliver(giver: Task, isReader: boolean, ticket: Ticket): Promise<void> {
      const application = giver.random.pick([...applications]);
      const label = `${application.name}.j${++jobs}`;
      const job = new Task(label, world, application, random.fork(label));
      const state = { isDone: false };
      const run = (): Promise<unknown> =>
        turn(job, isReader, ticket).then(() => (state.isDone = true));
      job.process.setTimeout(() => void detach(run), job.random.duration(1, 2 * ticket.life));
      while (!state.isDone && job.process.state !== 'dead') await giver.process.sleep(100);
    }

    async function turn(task: Task, isReader: boolean, claimed?: Ticket): Promise<void> {
      let ticket: Ticket | undefined;
      const letsGo: Target['letsGo'] = async (hold, held, release) => {
        if (task.hasMinHold || task.random.chance(0.6)) return world.ledger.release(held, release);
        ticket = await issue(task, hold, held);
        // A failed `handOff` may have left the hold as it was.
        if (ticket === undefined) await hold.release().catch(() => undefined);
      };
      await takeTurn(task, {
        ...targetFor(task, isReader),
        letsGo,
        ...(claimed && { ticket: claimed }),
      });
      if (ticket === undefined) return;
      const deliveries = Array<Ticket>(task.random.pick([0, 1, 1, 1, 2, 2, 3])).fill(ticket);
      await Promise.all(deliveries.map((each) => deliver(task, isReader, each)));
    }

    return (task) => {
      applications.add(task.application);
      return turn(task, task.random.chance(0.5));
    };
  },
};
