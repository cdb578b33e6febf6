import { setTimeout as sleep } from 'node:timers/promises';

/**
 * One task's part in a contest, as in Party.java: it takes turns until all tasks have had `total`
 * between them. Gives its own number of turns, and the most holders that it saw at once.
 */
export async function contend(redis, take, name, hold, total) {
  let [turns, peak, turn] = [0, 0, 0];
  while (turn < total) {
    const giveBack = await take();
    peak = Math.max(peak, await redis.incr(`inside:${name}`));
    turn = await redis.incr(`turns:${name}`);
    const value = Number(await redis.get(`value:${name}`));
    if (hold > 0) await sleep(hold);
    await redis.set(`value:${name}`, value + 1);
    await redis.decr(`inside:${name}`);
    await giveBack();
    turns++;
  }
  return `${turns} ${peak}`;
}
