export const SLOT_COUNT = 16_384;

/** The part of a key that Redis Cluster hashes, if that is not all of it. */
export function hashTag(key: string): string | undefined {
  const open = key.indexOf('{');
  const close = open < 0 ? -1 : key.indexOf('}', open);
  return close > open + 1 ? key.slice(open + 1, close) : undefined;
}

/** A key's cluster slot. ioredis's own function misreads keys such as `a{}b}`. */
export function slotOf(key: string): number {
  let crc = 0;
  for (const byte of Buffer.from(hashTag(key) ?? key)) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = ((crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  return crc % SLOT_COUNT;
}

const tags = new Map<number, string>();
let nextCandidate = 0;

/** The lowest decimal number that hashes to a slot. Every release must find the same one. */
export function tagForSlot(slot: number): string {
  while (!tags.has(slot)) {
    const candidate = String(nextCandidate++);
    const found = slotOf(candidate);
    if (!tags.has(found)) tags.set(found, candidate);
  }
  return tags.get(slot) as string;
}
