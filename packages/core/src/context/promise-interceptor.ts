// A promise is tapped by giving it a prototype that reports what is done with it. That is the only way
// to come between an `await` and its promise: V8 skips `then` unless `constructor` is not `Promise`.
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
  /** It may be about to be awaited. Answer true to have that `await` read `then`. */
  onConstructorRead(promise: AnyPromise): boolean;
  /** May give what is to be called in place of `onThen`. */
  onThenRead(promise: AnyPromise): Then | undefined;
  onThen(promise: AnyPromise, reactions: Reactions): AnyPromise;
}

/** Taps promises, and gives them their own prototype back. */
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

  /** For a promise of our own, which another copy of this package may have tapped. */
  interceptOwn(promise: AnyPromise): void {
    Reflect.setPrototypeOf(promise, this.prototype);
  }

  restore(promise: AnyPromise): void {
    if (Object.getPrototypeOf(promise) !== this.prototype) return;
    Reflect.setPrototypeOf(promise, NativePromise.prototype);
  }

  /** `promise.then`, as if it were not tapped. With `through`, on what that makes of the promise. */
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

/** Assigning to it makes a property of the promise itself, as it would for any other. */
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
