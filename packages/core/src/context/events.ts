import { EventEmitter } from 'eventemitter3';
import type { ClientEvents } from '../api/events.js';
import { detach } from './context.js';
import { runNeutral } from './neutral.js';

export const EVENT_NAMES: readonly (keyof ClientEvents)[] = [
  'acquiring',
  'acquired',
  'notAcquired',
  'released',
  'lost',
  'renewalFailed',
  'deadlock',
  'error',
];

/** An emitter whose listeners run outside every hold, and can harm neither it nor each other. */
export class Events {
  private readonly emitter = new EventEmitter<keyof ClientEvents>();

  /** Lets the hot path skip building an event that nobody hears. */
  wants(name: keyof ClientEvents): boolean {
    return this.emitter.listenerCount(name) > 0;
  }

  emit<Name extends keyof ClientEvents>(
    name: Name,
    event: Parameters<ClientEvents[Name]>[0],
  ): void {
    this.emitter.emit(name, event);
  }

  add(name: keyof ClientEvents, listener: (event: never) => unknown, once: boolean): void {
    const report = (thrown: unknown): void => {
      if (name === 'error') return;
      const error = new Error(`A listener for '${name}' threw`, { cause: thrown });
      this.emit('error', thrown instanceof Error ? thrown : error);
    };
    // Only `acquiring` is raised in its caller's context. The others may come from a socket or a
    // timer that an unrelated request started, whose stores the listener must not see.
    const run = name === 'acquiring' ? detach : runNeutral;
    const guarded = (event: unknown): void => {
      try {
        const result = run(() => listener(event as never));
        if (result instanceof Promise) result.catch(report);
      } catch (thrown) {
        report(thrown);
      }
    };
    this.emitter[once ? 'once' : 'on'](name, Object.assign(guarded, { listener }));
  }

  remove(name: keyof ClientEvents, listener: unknown): void {
    for (const guarded of this.emitter.listeners(name)) {
      if ('listener' in guarded && guarded.listener === listener) this.emitter.off(name, guarded);
    }
  }
}
