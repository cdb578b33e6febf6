// locked.test.mjs type-checks and runs this under both kinds of decorator.
import { type Client, Locked } from '@leasehold/core';

type Work = () => unknown;

export class Service {
  constructor(private readonly leasehold: Client) {}

  @Locked((name: string) => name)
  async run(_name: string, work: Work) {
    return await work();
  }

  @Locked((name: string) => name)
  async echo<T>(_name: string, value: T, suffix = '!'): Promise<[this, T, string]> {
    return [this, value, suffix];
  }

  @Locked('one name')
  async runAlone(work: Work) {
    return await work();
  }

  @Locked((name: string) => name, { wait: 0, lease: 5_000, minHold: 4_000 })
  async runOnce(_name: string, work: Work) {
    return await work();
  }

  @Locked((name: string) => name, { kind: { fenced: true } })
  async token(_name: string) {
    return Locked.hold().token;
  }

  @Locked(function (this: Service, name: string) {
    return this.leasehold.getNonReentrantLock(name);
  })
  async runWithoutReentry(_name: string, work: Work) {
    return await work();
  }

  @Locked(function (this: Service, key: string) {
    return this.leasehold.getTokenLock(key, { prefix: false });
  })
  async runOnOldKey(_key: string, work: Work) {
    return await work();
  }
}

export class Injected {
  constructor(private readonly locks: Client) {}

  @Locked((name: string) => name, { client: (self: Injected) => self.locks })
  async run(_name: string, work: Work) {
    return await work();
  }
}

export function withStaticMethod(client: Client) {
  class Jobs {
    @Locked((name: string) => name, { client })
    static async run(_name: string, work: Work) {
      return await work();
    }
  }
  return Jobs;
}

export function decorateGetter() {
  class Misused {
    // @ts-expect-error It is not a method.
    @Locked('name')
    get value() {
      return 1;
    }
  }
  return Misused;
}

export function decorateField() {
  class Misused {
    // @ts-expect-error It is not a method.
    @Locked('name')
    value = async () => 1;
  }
  return Misused;
}

export class Mistyped {
  // @ts-expect-error The method would return a promise where its type says otherwise.
  @Locked('name')
  synchronous() {
    return 1;
  }

  // @ts-expect-error The name is computed from another type than the method takes.
  @Locked((id: string) => id)
  async mismatched(id: number) {
    return id;
  }
}
