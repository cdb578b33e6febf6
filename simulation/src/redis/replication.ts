import type { Random } from '../random.js';

/** A replica as its primary sees it. One that is frozen or cut off still counts as online. */
export type ReplicaState = 'absent' | 'syncing' | 'online';

const NO_ID = '0'.repeat(40);

/** One server's side of replication, which is what INFO and WAIT report. */
export class Replication {
  replica: ReplicaState = 'absent';
  /** How many requests have had effects, and how many of those the replica is known to have. */
  offset = 0;
  acknowledged = 0;
  /** When it first had a write that the replica has yet to acknowledge, in epoch milliseconds. */
  behindSince = Infinity;
  id = NO_ID;
  private formerId = NO_ID;
  private hasBacklog = false;

  constructor(private readonly random: Random) {
    this.restart();
  }

  /** A server that has restarted remembers nothing of its replica. */
  restart(): void {
    this.promote();
    this.formerId = NO_ID;
    this.hasBacklog = false;
  }

  promote(): void {
    this.formerId = this.id;
    this.id = this.random.uuid().replaceAll('-', '').padEnd(NO_ID.length, '0');
    this.replica = 'absent';
  }

  /** It becomes a copy of `primary`. */
  follow(primary: Replication): void {
    this.id = primary.id;
    this.formerId = NO_ID;
    this.replica = 'absent';
    this.hasBacklog = primary.hasBacklog = true;
  }

  /** How many replicas have all up to `offset`. */
  countWith(offset: number): number {
    return Number(this.replica === 'online' && this.acknowledged >= offset);
  }

  /** The lines of INFO's section. */
  describe(isReplica: boolean, now: number): string[] {
    const state = this.replica === 'online' ? 'online' : 'wait_bgsave';
    const lag = Math.max(Math.floor((now - this.behindSince) / 1_000), 0);
    const replica = `slave0:ip=127.0.0.1,port=6380,state=${state},offset=${this.acknowledged},lag=${lag}`;
    const replicas = this.replica === 'absent' ? [] : [replica];
    return [
      '# Replication',
      `role:${isReplica ? 'slave' : 'master'}`,
      `connected_slaves:${replicas.length}`,
      ...replicas,
      `master_replid:${this.id}`,
      `master_replid2:${this.formerId}`,
      `master_repl_offset:${this.offset}`,
      `repl_backlog_active:${Number(this.hasBacklog)}`,
    ];
  }
}
