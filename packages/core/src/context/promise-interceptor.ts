// A promise is intercepted by giving it a prototype that reports what is done with it. That is the
// only way to see an `await`: V8 calls `then` only if the promise's `constructor` is not `Promise`.
import type { AnyPromise } from './promise-ref.js';

/** What async functions return, even if the global has been replaced. */
export const NativePromise = (async () => {})().constructor as PromiseConstructor;

class InterceptedPromise<T> extends NativePromise<T> {
  static override get [Symbol.species](): PromiseConstructor {
    return NativePromise;
  }
}

export type Reactions = Parameters<AnyPromise['then']>;

export type Then = (...reactions: Reactions) => AnyPromise;

export interface InterceptListener {
  /** The promise may be about to be awaited. Return true to make that `await` read `then`. */
  onConstructorRead(promise: AnyPromise): boolean;
  /** May return a function to be called in place of `onThen`. */
  onThenRead(promise: AnyPromise): Then | undefined;
  onThen(promise: AnyPromise, reactions: Reactions): AnyPromise;
}

/** Intercepts promises, and restores their own prototype afterwards. */
export class PromiseInterceptor {
  private readonly prototype: object;
  private isBypassed = false;

  constructor(listener: InterceptListener) {
    const wantsThenRead = (promise: AnyPromise): boolean =>
      !this.isBypassed && listener.onConstructorRead(promise);
    function then(this: AnyPromise, ...reactions: Reactions): AnyPromise {
      return listener.onThen(this, reactions);
    }
    this.prototype = Object.create(NativePromise.prototype, {
      constructor: accessor('constructor', function () {
        return wantsThenRead(this) ? InterceptedPromise : NativePromise;
      }),
      then: accessor('then', function () {
        return listener.onThenRead(this) ?? then;
      }),
    }) as object;
  }

  intercept(promise: AnyPromise): void {
    if (Object.getPrototypeOf(promise) !== NativePromise.prototype) return;
    Reflect.setPrototypeOf(promise, this.prototype);
  }

  /**
   * For a promise that we made, which another copy of this package may have intercepted already.
   */
  interceptOwn(promise: AnyPromise): void {
    Reflect.setPrototypeOf(promise, this.prototype);
  }

  restore(promise: AnyPromise): void {
    if (Object.getPrototypeOf(promise) !== this.prototype) return;
    Reflect.setPrototypeOf(promise, NativePromise.prototype);
  }

  /** Calls the real `then`, on the promise or on what `through` makes of it. */
  nativeThen(
    promise: AnyPromise,
    reactions: Reactions,
    through?: (promise: AnyPromise) => AnyPromise,
  ): AnyPromise {
    this.isBypassed = true;
    try {
      return NativePromise.prototype.then.apply(through?.(promise) ?? promise, reactions);
    } finally {
      this.isBypassed = false;
    }
  }
}

/** A getter that can still be assigned to, as the property of an ordinary promise can. */
function accessor(name: string, get: (this: AnyPromise) => unknown): PropertyDescriptor {
  return {
    configurable: true,
    get,
    set(this: AnyPromise, value: unknown) {
      const plain = { writable: true, enumerable: true, configurable: true };
      void Object.defineProperty(this, name, { ...plain, value });
    },
  };
}
