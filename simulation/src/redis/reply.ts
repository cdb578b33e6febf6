/** A status such as OK, which Lua tells from text. */
export class Status {
  constructor(readonly text: string) {}
}

/** An error that Redis answers with. It is no `Error`, since a stack would only cost time. */
export class Refusal {
  constructor(readonly text: string) {}
}

/** Text has one character for each byte. */
export type Reply = number | string | null | Status | Refusal | Reply[];

export const OK = new Status('OK');

export function noPermission(command: string): Refusal {
  return new Refusal(`NOPERM User app has no permissions to run the '${command}' command`);
}

/** Thrown by a command to answer with an error. */
export class CommandError extends Error {}

/** The model was asked for something that Redis has and it lacks, which no script may swallow. */
export class NotModelled extends Error {
  constructor(what: string) {
    super(`The model of Redis lacks ${what}. Add it in simulation/src/redis.`);
  }
}

/** A reply as a driver gives it. */
export function plain(reply: Reply): unknown {
  if (Array.isArray(reply)) return reply.map(plain);
  return reply instanceof Status || reply instanceof Refusal ? reply.text : reply;
}
