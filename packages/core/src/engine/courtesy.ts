/** How long one process may keep a lock among its own waiters, in milliseconds. */
export function streakLength(roundTrip: number): number {
  return Math.min(20 + 8 * roundTrip, 500);
}

/**
 * Gives other processes their turn after a streak of local hand-overs. A pause alone would not: the
 * releaser tends to win the next race too. So it sits out one release for each rival, and the
 * processes rotate. A rival may be slow or gone, so each release is left alone only briefly.
 */
export class Courtesy {
  /** How many releases to leave to others, counting our own. */
  private owed = 0;
  private heard = 0;
  /** How often in a row rivals were offered the lock and none took it. */
  private unansweredOffers = 0;

  onReleasing(): void {
    // Our own message can arrive before the reply that says how many heard it.
    this.owed = Infinity;
    this.heard = 0;
  }

  /** Returns whether our turn has already come. */
  onReleased(rivals: number): boolean {
    if (this.owed === Infinity) this.owed = rivals;
    return this.heard > this.owed;
  }

  /** Counts a release, and returns whether to leave it to others. */
  letsPass(): boolean {
    return this.heard++ < this.owed;
  }

  onGranted(): void {
    if (this.owed > 0) this.unansweredOffers = this.heard > 1 ? 0 : this.unansweredOffers + 1;
    this.owed = 0;
  }

  /**
   * How long to give a rival to take a free lock. Now and then it is much longer: a distant process
   * must get in too, yet a subscriber that never competes must not cost much.
   */
  patience(roundTrip: number): number {
    const offer = this.unansweredOffers + 1;
    const stretch = offer % 64 === 0 ? 64 : offer % 8 === 0 ? 8 : 1;
    return Math.min((3 + 2 * roundTrip) * stretch, 500);
  }
}
