/** Text as a terminal lays it out, where a character may take two cells or none. */
export interface Ruler {
  width(text: string): number;
  cut(text: string, width: number): string;
}

/** The library is an ES module, and only a terminal needs it. */
export async function loadRuler(): Promise<Ruler> {
  const { default: width } = await import('string-width');
  const characters = new Intl.Segmenter();
  // cli-truncate would do this, but it overshoots by a cell when it cuts within a wide character.
  function cut(text: string, room: number): string {
    if (width(text) <= room) return text;
    let kept = '';
    for (const { segment } of characters.segment(text)) {
      if ((room -= width(segment)) < 1) break;
      kept += segment;
    }
    return `${kept}…`;
  }
  return { width, cut };
}
