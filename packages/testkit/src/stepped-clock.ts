import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Environment, RedisServer } from './redis-server.js';

const SOURCE = join(__dirname, '../native/stepped-clock.c');
const TRIAL_STEP = 3_000;

/** The time of day of the servers that are started with its `environment`, and of nothing else. */
export class SteppedClock {
  readonly environment: Environment;
  private readonly directory = mkdtempSync(join(tmpdir(), 'leasehold-clock-'));
  private readonly file = join(this.directory, 'offset');

  constructor() {
    const library = join(this.directory, 'stepped-clock.so');
    this.environment = { LD_PRELOAD: library, STEPPED_CLOCK_FILE: this.file };
    process.on('exit', this.discard);
    writeFileSync(this.file, Int32Array.of(0));
    const built = spawnSync('cc', ['-shared', '-fPIC', '-O2', '-o', library, SOURCE]);
    if (built.status === 0) return;
    this.discard();
    const why = built.error?.message ?? String(built.stderr).split('\n')[0];
    throw new Error(`Stepping Redis's clock needs Linux and a C compiler, cc (${why}).`);
  }

  /** Puts it this many milliseconds ahead of the machine's. */
  setOffset(offset: number): void {
    // In place, since the servers have the file mapped.
    writeFileSync(this.file, Int32Array.of(offset), { flag: 'r+' });
  }

  /** Rejects unless the server follows, which one that is statically linked does not. */
  async verify(server: RedisServer): Promise<void> {
    const before = Date.now();
    this.setOffset(TRIAL_STEP);
    const [seconds, micros] = await server.call<string[]>('time').finally(() => this.setOffset(0));
    if (Number(seconds) * 1_000 + Number(micros) / 1_000 >= before + TRIAL_STEP) return;
    throw new Error("Stepping Redis's clock needs a server that heeds LD_PRELOAD.");
  }

  readonly discard = (): void => {
    process.off('exit', this.discard);
    rmSync(this.directory, { recursive: true, force: true });
  };
}
