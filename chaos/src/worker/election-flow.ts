import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, Hold, LeaderElection } from '@leasehold/core';
import type { Random } from '../random.js';
import { WATCHDOG_TIMEOUT } from '../settings.js';
import type { Flow, Surroundings } from './flow.js';
import { outcomeOf } from './outcomes.js';

// A candidacy has no deadline, and JSON has no Infinity.
const UNLIMITED = Number.MAX_SAFE_INTEGER;
const NAME = 'election';

/** A fenced candidate. It leads for a while, resigns and stands again; after a loss, `run` does that. */
export class ElectionFlow implements Flow {
  private readonly election: LeaderElection;

  constructor(
    client: Client,
    private readonly random: Random,
    private readonly surroundings: Surroundings,
  ) {
    this.election = client.getLeaderElection(NAME);
  }

  async runUntilFinish(): Promise<void> {
    const { finish } = this.surroundings;
    while (!finish.aborted) {
      await this.campaign('campaign', finish);
      await sleep(this.random.between(0, 300));
    }
  }

  recover(): Promise<void> {
    return this.campaign('recover');
  }

  private async campaign(action: 'campaign' | 'recover', signal?: AbortSignal): Promise<void> {
    const { recorder } = this.surroundings;
    const call = recorder.begin({ primitive: NAME, action, wait: UNLIMITED });
    const outcome = await this.election
      .run((hold) => this.lead(hold), { signal, fenced: true })
      .then(
        () => 'ok',
        (error) => (signal?.aborted && error === signal.reason ? 'cancelled' : outcomeOf(error)),
      );
    recorder.end(call, outcome);
  }

  private async lead(hold: Hold): Promise<void> {
    const { random } = this;
    const { recorder, store, tap, finish } = this.surroundings;
    const { process, now } = recorder;
    const { owner, token, signal } = hold;
    const terms = { mode: 'exclusive', lease: WATCHDOG_TIMEOUT, isFixed: false } as const;
    const record = recorder.watch(hold, {
      name: NAME,
      owner,
      token,
      ...tap.originOf(NAME, owner),
      ...terms,
    });
    const access = { hold: record.id, name: NAME, token };
    const value = await store.access(access);

    await recorder.call({ primitive: NAME, action: 'look', wait: 0 }, async () => {
      const from = now();
      const said = await this.election.getLeader();
      if (hold.isValid)
        recorder.note({ kind: 'leader', process, from, until: now(), hold: record.id, said });
    });
    const longest = random.chance(25) ? 1.4 * WATCHDOG_TIMEOUT : 100;
    if (!finish.aborted)
      await sleep(random.between(1, longest), undefined, { signal }).catch(() => undefined);
    // It writes even if it knows that the lead is lost, as a leader paused at this line would.
    if (value !== null) await store.access({ ...access, value: value + 1 });
    recorder.unwatch(record);
  }
}
