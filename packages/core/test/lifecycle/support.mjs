/** What the `redis` option is for a client that opens its own connections. */
export function settingsFor({ topology, name, sentinels, nodes, ...single }) {
  if (topology === 'sentinel') return { name, sentinels };
  const { host, port } = nodes?.[0] ?? single;
  return `redis://${host}:${port}`;
}
