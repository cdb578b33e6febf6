import { createHash } from 'node:crypto';
import { LeaseholdError } from '../api/errors.js';
import { type HandOff, type Holder, stillHeld } from '../lease/leased.js';
import type { Resource } from '../line/resource.js';
import { invalid } from '../api/options/checks.js';
import type { KeyText } from '../redis/protocol/keys.js';
import { type Argument, numberAt, Operation, type Reply } from '../redis/protocol/operation.js';
import type { Script } from '../redis/protocol/script.js';
import { quote } from '../util/quote.js';
import { type AttemptResult, attemptResult } from '../line/results.js';
import type { LockResource } from './lock-resource.js';

const TICKET = /^lh1\.([\da-f-]{36})\.([\da-f-]{36})\.([\da-f]{12})$/;
// Why a claim was refused. See tickets.lua.
const JUST_CLAIMED = 1;
const IN_DOUBT = 2;

/**
 * For each client, by ticket: its failed claims that are still to be given back. Only that client
 * knows that nobody heard of them, so its next claim takes them over and need not wait.
 */
const unheardClaims = new WeakMap<object, Map<string, Set<string>>>();

const digest = (...parts: string[]): string =>
  createHash('sha256').update(JSON.stringify(parts)).digest('hex');

/** How one kind of lock is passed on. See tickets.lua. */
export interface TicketKind {
  readonly script: Script;
  readonly secondKey: KeyText;
  /** What the names of its readers' keys start with, if it has readers. */
  readonly prefix: Argument;
  /** Empty unless a claim draws a fencing token. */
  readonly tokenTtl: Argument;
}

/** One ticket for one lock. Redis has only a hash of its secret, so inspection cannot give it away. */
export class Ticket {
  /** The owner that has the lock meanwhile. It has an owner's form, for other clients' sake. */
  private readonly bearer: string;
  private readonly slip: KeyText;
  private readonly claimant: KeyText;

  private constructor(
    private readonly lock: LockResource,
    private readonly kind: TicketKind,
    private readonly clientId: string,
    private readonly secret: string,
  ) {
    const number = `-1${BigInt(`0x${digest(secret).slice(0, 32)}`)}`.padEnd(41, '0');
    this.bearer = `${clientId}:${number}`;
    this.slip = lock.keys.own('ticket', `:${number}`);
    this.claimant = lock.keys.own('claimant', `:${number}`);
  }

  static issue(lock: LockResource, kind: TicketKind): Ticket {
    return new Ticket(lock, kind, lock.names.clientId, lock.names.random.uuid());
  }

  /** No message repeats the text, which would let a reader of logs claim the lock. */
  static read(lock: LockResource, kind: TicketKind, text: string): Ticket {
    const [, clientId, secret, seal] = TICKET.exec(text.trim().toLowerCase()) ?? [];
    const refuse = (why: string): never => {
      throw invalid(`ticket ${why}. Pass the string that handOff() gave.`, lock.name);
    };
    if (clientId === undefined || secret === undefined) return refuse('is not a ticket');
    const ticket = new Ticket(lock, kind, clientId, secret);
    if (ticket.seal === seal) return ticket;
    return refuse(`has been altered, or is for another lock than this one, ${quote(lock.name)}`);
  }

  handOff({ owner, age, note = '' }: Holder, life: number): HandOff {
    const { lock } = this;
    const fields = [owner, this.bearer].map((each) => lock.fieldOf(each));
    return {
      ticket: `lh1.${this.clientId}.${this.secret}.${this.seal}`,
      transfer: this.operation('handOff', ...fields, life, Math.round(age), note)
        .giving(stillHeld)
        .replicated(),
      revoke: this.operation('revoke', lock.fieldOf(lock.names.newOwner()), ...fields),
    };
  }

  claim(): Resource {
    const { lock, kind } = this;
    const { name, lockId } = lock;
    const bearer = lock.fieldOf(this.bearer);
    const sources = new Set([bearer]);
    const decode = (reply: Reply, staying: boolean): AttemptResult => {
      const result = attemptResult(reply);
      const why = numberAt(reply, 1);
      if (result.isGranted || why === IN_DOUBT || (why === JUST_CLAIMED && staying)) return result;
      const message =
        `The ticket for ${quote(name)} is worth nothing: it was claimed already, its time ran out, ` +
        'or the lock was forced open. Do not start the work; another may hold the lock now.';
      return { ...result, error: new LeaseholdError('LOCK_LOST', message, name) };
    };
    return {
      name,
      keys: lock.keys,
      lockId,
      shared: false,
      polls: lock.polls,
      // A claim that nobody heard of lasts as long as the ticket, whose life only Redis knows.
      undoPatience: Infinity,
      channels: () => (lock.polls ? [] : [lock.channel]),
      acquire: ({ owner, ttl, staying }) => {
        const field = lock.fieldOf(owner);
        for (const unheard of this.unheard.get(bearer) ?? []) sources.add(unheard);
        const operation = this.operation('claim', field, ttl, kind.tokenTtl, ...sources);
        sources.add(field);
        const confirmation = this.operation('confirm', field, ttl);
        return operation
          .giving((reply) => ({ ...decode(reply, staying), confirmation }))
          .replicated();
      },
      renew: (owner, ttl) => lock.renew(owner, ttl),
      undo: (owner) => this.unclaim(lock.fieldOf(owner), bearer),
    };
  }

  private unclaim(field: string, bearer: string): Operation<void> {
    const { unheard } = this;
    unheard.set(bearer, (unheard.get(bearer) ?? new Set<string>()).add(field));
    return this.operation('unclaim', field, bearer).giving(() => {
      const fields = unheard.get(bearer);
      if (fields?.delete(field) && fields.size === 0) unheard.delete(bearer);
    });
  }

  private get unheard(): Map<string, Set<string>> {
    const { transport } = this.lock;
    const claims = unheardClaims.get(transport) ?? new Map<string, Set<string>>();
    unheardClaims.set(transport, claims);
    return claims;
  }

  /** Shows a slip of the hand, such as the wrong lock, without a request. It is no signature. */
  private get seal(): string {
    const { side, keys } = this.lock;
    return digest(side, keys.main, this.clientId, this.secret).slice(0, 12);
  }

  private operation(action: string, ...args: Argument[]): Operation {
    const { lock, kind } = this;
    const keys = [lock.keys.main, kind.secondKey, this.slip, this.claimant];
    const common = [kind.prefix, lock.channel];
    return new Operation(kind.script, action, lock.name, keys, [...common, ...args]);
  }
}
