import type { Keys } from '../redis/keys.js';
import { slotOf } from '../redis/slots.js';

export function semaphoreChannel(keys: Keys): string {
  return `redisson_sc:${keys.tagged}`;
}

export function latchChannel(keys: Keys, isCluster: boolean): string {
  const prefix = 'redisson_countdownlatch__channel__';
  const javaChannel = `${prefix}{${keys.main}}`;
  // A script can publish to a sharded channel only in its own slot.
  return isCluster && slotOf(javaChannel) !== slotOf(keys.main)
    ? prefix + keys.tagged
    : javaChannel;
}
