// serve.lua writes a whole lease only for a waiter that has arrived within this long.
const MOMENT = 1_000;

/**
 * Whether a lease that began `age` ms ago would not yet be due for renewal. Code that starts on
 * it then survives as long a pause or silence as it would at any point of an uncontended hold.
 */
export function isAsGoodAsNew(age: number, term: number): boolean {
  return age < term / 3;
}

/** Whether code may start on such a lease with no request of its own. */
export function mayStartUnasked(age: number, term: number): boolean {
  return age < MOMENT && isAsGoodAsNew(age, term);
}
