export const SLOT_COUNT = 16_384;

/** The part of a key that Redis Cluster hashes, if that is not all of it. */
export function hashTag(key: string): string | undefined {
  const open = key.indexOf('{');
  const close = open < 0 ? -1 : key.indexOf('}', open);
  return close > open + 1 ? key.slice(open + 1, close) : undefined;
}

const CRC_OF_BYTE = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8;
  for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0);
  return crc;
});

const withByte = (crc: number, byte: number): number =>
  ((crc << 8) & 0xffff) ^ (CRC_OF_BYTE[(crc >> 8) ^ byte] as number);

/** A key's cluster slot. ioredis's own function misreads keys such as `a{}b}`. */
export function slotOf(key: string): number {
  const hashed = hashTag(key) ?? key;
  let crc = 0;
  for (let index = 0; index < hashed.length; index++) {
    const code = hashed.charCodeAt(index);
    // ASCII is its own UTF-8, and needs no buffer.
    if (code > 0x7f) return Buffer.from(hashed).reduce(withByte, 0) % SLOT_COUNT;
    crc = withByte(crc, code);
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
