// Transfers in opposite directions lock the same two accounts, without deadlock or lost money.
import type { Client } from 'leasehold';
import { runExample } from './support/stage.js';

runExample(async (stage) => {
  const { redis } = stage;

  async function transfer(client: Client, from: string, to: string, amount: number): Promise<void> {
    // The order given here does not matter: every process takes them in the same one.
    const both = client.getMultiLock(client.getLock(`lock:${from}`), client.getLock(`lock:${to}`));
    await both.withLock(async () => {
      const [source, target] = await redis.mget(from, to);
      if (Number(source) < amount) throw new Error(`${from} has too little for the transfer.`);
      await redis.mset({ [from]: Number(source) - amount, [to]: Number(target) + amount });
    });
  }

  await redis.mset({ alice: 1000, bob: 1000 });
  const [east, west] = [stage.client, stage.newClient()];
  const transfers = Array.from({ length: 50 }, () => [
    transfer(east, 'alice', 'bob', 10),
    transfer(west, 'bob', 'alice', 3),
  ]).flat();
  await Promise.all(transfers);
  const [alice, bob] = await redis.mget('alice', 'bob');
  console.log(`After ${transfers.length} transfers: alice ${alice}, bob ${bob}`);
});
