import { pathToFileURL } from 'node:url';
import { Redis } from 'ioredis';
import type { Adapter, AdapterSettings, Open } from '../adapters/adapter.js';

/** The one library that this process runs. */
export class Session {
  /** How many holds the library has said it lost. */
  losses = 0;
  readonly adapter: Adapter;
  private readonly kept: Adapter[];
  private forQueries: Redis | undefined;

  private constructor(
    private readonly open: Open,
    private readonly settings: AdapterSettings,
  ) {
    this.adapter = this.connect();
    this.kept = [this.adapter];
  }

  static async start(path: string, settings: AdapterSettings): Promise<Session> {
    const { open } = (await import(pathToFileURL(path).href)) as { open: Open };
    return new Session(open, settings);
  }

  /** Its first `count` clients. They stay connected from round to round. */
  clients(count: number): Adapter[] {
    while (this.kept.length < count) this.kept.push(this.connect());
    return this.kept.slice(0, count);
  }

  /** The application's own query, which takes the same way whatever the library and its setting. */
  query(name: string): Promise<unknown> {
    this.forQueries ??= new Redis({ ...this.settings.redis, enableAutoPipelining: false });
    return this.forQueries.get(`${name}:data`);
  }

  /** Another client of the library. */
  connect(changes?: Partial<AdapterSettings>): Adapter {
    return this.open({ ...this.settings, ...changes }, () => this.losses++);
  }
}
