/** Why a library has no result. `broken` means that it let too many tasks in at once. */
export type FailureKind = 'hung' | 'error' | 'broken';

export class Failure extends Error {
  constructor(
    readonly kind: FailureKind,
    message: string,
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Text from a library, a server or the user, as one line that is safe to print. */
export function printable(text: string, password?: string): string {
  return (password ? text.replaceAll(password, '***') : text)
    .replace(/\/\/.*@/gs, '//***@')
    .replace(/(password=)[^&\s']*/gi, '$1***')
    .replace(/\p{Cc}+/gu, ' ')
    .trim();
}
