import { invalid } from '../../../api/options/checks.js';
import { quote } from '../../../util/quote.js';
import type { Location } from './location.js';
import { optionNamed, readOptions } from './option-types.js';

type Place = Pick<Location, 'db' | 'keyPrefix'>;

/**
 * Refuses a user's client whose library has ignored a db or a prefix that it was given. A process
 * that has the same settings as a URL would use them, and the two would not share their locks.
 */
export function refuseIgnored(settings: Iterable<[string, unknown]>, actual: Place): void {
  for (const [key, value] of settings) {
    const name = /^\s*database\s*$/i.test(key) ? 'db' : optionNamed(key);
    if ((name !== 'db' && name !== 'keyPrefix') || value === undefined || value === null) continue;
    const given = Buffer.isBuffer(value) ? String(value) : value;
    if (readOptions({ [name]: given })[name] === actual[name]) continue;
    throw invalid(
      `redis is a client that was given ${quote(key)} where its library ignores it. Set it as ` +
        'that library wants, or give the URL itself as redis.',
    );
  }
}

/** What a URL that a client has accepted says of the db and the prefix. */
export function settingsInUrl(text: string): [string, string][] {
  const url = text.includes('://') ? text : `redis://${text}`;
  if (!URL.canParse(url)) return [];
  const { protocol, pathname, searchParams } = new URL(url);
  const hasDb = protocol !== 'unix:' && /^\/\d+$/.test(pathname);
  return hasDb ? [['db', pathname.slice(1)], ...searchParams] : [...searchParams];
}
