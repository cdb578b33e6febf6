import { Redis } from 'ioredis';

export const redis = new Redis(process.argv[2]);
const subscriber = redis.duplicate();
const rooms = new Map();

/** This process's waiters on one channel. A wake-up that finds nobody asleep is kept. */
class Room {
  visitors = 0;
  spare = 0;
  sleepers = [];

  constructor(channel, howMany) {
    this.howMany = howMany;
    this.subscribed = subscriber.subscribe(channel);
  }

  onMessage(message) {
    for (let left = this.howMany(message, this); left > 0; left--) {
      if (this.sleepers.length > 0) this.sleepers[0]();
      else this.spare++;
    }
  }

  sleep(longest) {
    if (this.spare > 0) return void this.spare--;
    // A timer would take a millisecond, where a Java thread goes straight on.
    if (longest === 0) return;
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        this.sleepers.splice(this.sleepers.indexOf(wake), 1);
        resolve();
      };
      const timer = longest >= 0 && longest < Infinity ? setTimeout(wake, longest) : undefined;
      this.sleepers.push(wake);
    });
  }
}

subscriber.on('message', (channel, message) => rooms.get(channel)?.onMessage(Number(message)));

/**
 * Waits as Redisson does: it attempts, subscribes, and then attempts after each wake-up, until
 * `attempt` gives null and not a time to sleep. Says whether that was before the deadline.
 */
export async function waitOn(channel, howMany, attempt, deadline = Infinity) {
  if ((await attempt()) === null) return true;
  const room = rooms.get(channel) ?? new Room(channel, howMany);
  rooms.set(channel, room);
  room.visitors++;
  await room.subscribed;
  let pause;
  while (Date.now() < deadline && (pause = await attempt()) !== null) {
    await room.sleep(Math.min(pause < 0 ? Infinity : pause, Math.max(0, deadline - Date.now())));
  }
  if (--room.visitors === 0) {
    rooms.delete(channel);
    void subscriber.unsubscribe(channel);
  }
  return pause === null;
}

/** Runs Lua whose first key is the object's name. */
export const script =
  (source) =>
  (name, ...args) =>
    redis.eval(`local call, name = redis.call, KEYS[1]\n${source}`, 1, name, ...args);
