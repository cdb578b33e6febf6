import type { Failure } from '../driver.js';
import type { Batch } from './batch.js';
import { isDemotion, isRefusal } from './failures.js';

// These refuse a whole script because of one key in it.
const CAUSED_BY_ONE_KEY = /NOPERM|TRYAGAIN|CROSSSLOT/;
// A link can log in with a password that was changed a moment ago. The next one asks for it anew.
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
  // Any request may run twice, so one whose outcome is unknown is as safe to send as one that was not sent.
  if (outcome !== 'rejected') return 'pause';
  // With answers on hold, it is the WAIT that was rejected.
  if (batch.answersOnHold === undefined) {
    if (!batch.withSource && message.startsWith('NOSCRIPT')) return 'add source';
    if (batch.declaredReceipt && /^NOPERM.* keys?\b/.test(message)) return 'undeclare receipt';
    if (batch.requests.length > 1 && CAUSED_BY_ONE_KEY.test(message)) return 'split';
  }
  const isLoginRefused = route.isOverLink && message.startsWith('WRONGPASS');
  if (isLoginRefused && batch.retries < LOGIN_RETRIES) return 'pause';
  // The next link may lead to another server. The shared connection does only after a demotion.
  return (route.isOverLink ? !isRefusal(failure) : isDemotion(failure)) ? 'pause' : 'give up';
}
