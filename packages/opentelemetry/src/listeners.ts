import type { Client, ClientEvents } from '@leasehold/core';

export type Listeners = Partial<ClientEvents>;

export function attach(client: Client, listeners: Listeners): () => void {
  const entries = Object.entries(listeners) as [keyof ClientEvents, () => void][];
  for (const [event, listener] of entries) client.on(event, listener);
  return () => {
    for (const [event, listener] of entries) client.off(event, listener);
  };
}
