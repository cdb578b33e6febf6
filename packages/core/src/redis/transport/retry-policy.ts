import type { Failure } from '../driver.js';
import type { Batch } from './batch.js';
import { isDemotion, isRefusal } from './failures.js';

// These refuse a whole script because of one key in it.
const CAUSED_BY_ONE_KEY = /NOPERM|TRYAGAIN|CROSSSLOT/;
// A link may have logged in with a password that has just changed. The next link fetches a new one.
const LOGIN_RETRIES = 2;

export type RetryAction =
  'resend' | 'add source' | 'undeclare receipt' | 'split' | 'pause' | 'give up';

/** The one place that decides whether and how a failed batch is sent again, within its timeout. */
export function retryActionFor(
  failure: Failure,
  batch: Batch,
  route: { isRerouted: boolean; isOverLink: boolean; hasEnded: boolean },
): RetryAction {
  const { outcome, message } = failure;
  if (route.hasEnded || failure.isFinal) return 'give up';
  if (route.isRerouted) return 'resend';
  // Every request is safe to run twice, so an unknown outcome is retried like an unsent command.
  if (outcome !== 'rejected') return 'pause';
  // With answers on hold, it is the WAIT that was rejected.
  if (batch.answersOnHold === undefined) {
    if (!batch.withSource && message.startsWith('NOSCRIPT')) return 'add source';
    if (batch.declaredReceipt && /^NOPERM.* keys?\b/.test(message)) return 'undeclare receipt';
    if (batch.requests.length > 1 && CAUSED_BY_ONE_KEY.test(message)) return 'split';
  }
  const isLoginRefused = route.isOverLink && message.startsWith('WRONGPASS');
  if (isLoginRefused && batch.retries < LOGIN_RETRIES) return 'pause';
  // A new link may reach another server, so retry any temporary error. The shared connection moves
  // only when its server has become a replica.
  return (route.isOverLink ? !isRefusal(failure) : isDemotion(failure)) ? 'pause' : 'give up';
}
