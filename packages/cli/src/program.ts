import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { count, duration } from './arguments.js';
import { doctor } from './doctor/doctor.js';
import { EXIT, Failure } from './failure.js';
import { inspect, list } from './inspect.js';
import { run, type RunOptions } from './run/run.js';
import { outlasting } from './run/start-up.js';
import { Session, type SessionOptions } from './session.js';
import { top, type TopOptions } from './top/top.js';
import { unlock } from './unlock.js';

const LONGEST_WAIT = 1e14;
const MOST_PERMITS = 2 ** 31 - 1;

function order(text: string): TopOptions['sort'] {
  const word = text.trim().toLowerCase();
  if (word === 'waiters' || word === 'age') return word;
  throw new InvalidArgumentError('Give waiters or age.');
}

function ownerId(text: string): string {
  const id = text.trim().toLowerCase();
  if (/^([\da-f-]{36}:[\da-f-]+|[\da-f]{32})$/.test(id)) return id;
  throw new InvalidArgumentError(
    "Give an id that inspect shows: <client id>:<thread id>, or a permit's.",
  );
}

/** The words after `--`. Without it, the command's own flags could be taken for ours. */
function commandIn(args: readonly string[], operands: readonly string[]): string[] {
  const tail = args.includes('--') ? args.slice(args.indexOf('--') + 1) : [];
  // A name that starts with a dash is written `-- NAME -- COMMAND`.
  const nameIsInTail = tail.length === operands.length + 1 && tail[1] === '--';
  const command = nameIsInTail ? tail.slice(2) : tail;
  if (command[0] && (nameIsInTail || tail.length === operands.length)) return command;
  throw new Failure(EXIT.usage, 'Write it as: leasehold run NAME [OPTIONS] -- COMMAND...');
}

/** The parser quotes what it rejects, which may be a password in the wrong place. */
function usageFailure(error: CommanderError, args: readonly string[]): Failure {
  let message = error.message;
  for (const arg of args) {
    const secret = /^(?:--[\w-]+=|-\w)(.+)$/s.exec(arg)?.[1] ?? (/:\/\/|@/.test(arg) ? arg : '');
    if (secret) message = message.replaceAll(`'${arg}'`, `'${arg.slice(0, -secret.length)}***'`);
  }
  message = message
    .replace(/:\/\/.*@/s, '://***@')
    .replace(/^error: /, '')
    .replace('\n(Did', ' (Did');
  return new Failure(EXIT.usage, `${message.replace(/\.$/, '')}. See leasehold --help.`);
}

/** Runs the command line, and gives its exit code. */
export async function runProgram(args: readonly string[]): Promise<number> {
  let exitCode: number = EXIT.ok;
  const program = new Command('leasehold')
    .description('Take, inspect and free locks in Redis.')
    .addOption(
      new Option('--redis <url>', 'a server, or nodes or sentinels separated by commas')
        .env('REDIS_URL')
        .default('redis://127.0.0.1:6379'),
    )
    .option('--sentinel <name>', 'the URLs are sentinels that watch the primary of this name')
    .option('--prefix <text>', "the application's key prefix, after any in the URL")
    .addOption(
      duration('--timeout <time>', 'how long Redis may take to answer', 1).default(3000, '3s'),
    )
    .option('--json', 'print JSON, one object a line')
    .addHelpText(
      'afterAll',
      '\nA time is written as 500ms, 30s, 5m or 1h. A bare number is milliseconds.',
    )
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: () => undefined })
    .exitOverride();

  const inSession = async (
    action: (session: Session) => Promise<number>,
    wait = 0,
  ): Promise<void> => {
    const session = await outlasting(wait, () => Session.open(program.opts<SessionOptions>()));
    exitCode = await action(session).finally(() => session.close());
  };

  program
    .command('run')
    .description('run a command while holding a lock, or one of several permits')
    .usage('<name> [options] -- <command...>')
    .argument('<name>')
    .argument('<command...>')
    .addOption(
      duration('--wait <time>', 'how long to wait if it is busy', 0, LONGEST_WAIT).default(0),
    )
    .addOption(
      count(
        '-E, --conflict-exit-code <code>',
        'the exit code if it is busy; 0 also prints nothing',
        0,
        255,
      ).default(EXIT.busy),
    )
    .addOption(
      count('--permits <count>', 'let this many commands run at once', 1, MOST_PERMITS).conflicts(
        'minHold',
      ),
    )
    .addOption(
      duration('--min-hold <time>', 'keep the lock taken at least this long', 0, LONGEST_WAIT),
    )
    .addOption(duration('--max-hold <time>', 'stop the command after this long, and exit 124', 1))
    .addOption(
      duration('--kill-after <time>', 'from SIGTERM to SIGKILL, when it is stopped').default(
        5_000,
        '5s',
      ),
    )
    .addOption(
      duration('--lease <time>', 'how long the hold outlasts a crash', 1000).default(30_000, '30s'),
    )
    .option('--note <text>', 'shown to whoever inspects the name or finds it busy')
    .action((name: string, operands: string[], options: RunOptions) => {
      const command = commandIn(args, operands);
      return inSession((session) => run(session, name, command, options), options.wait);
    });
  program
    .command('top')
    .description('watch the names with the most waiters, or the oldest holds')
    .option('--sort <order>', 'waiters or age', order, 'waiters')
    .addOption(
      count('--limit <count>', 'the most names to show (default: a screenful, or 50)', 1, 1000),
    )
    .addOption(duration('--interval <time>', 'the pause between tables (default: 2s)', 100))
    .option('--once', 'print one table and exit, as --json does without --interval')
    .action(async (options: TopOptions) => {
      exitCode = await top(program.opts<SessionOptions>(), options);
    });
  program
    .command('list')
    .description('list the locks that are held')
    .argument('[pattern]', 'a glob that names must match', '*')
    .action((pattern: string) => inSession((session) => list(session, pattern)));
  program
    .command('inspect')
    .description('show who holds a lock, for how long, and who waits')
    .argument('<name>')
    .action((name: string) => inSession((session) => inspect(session, name)));
  program
    .command('unlock')
    .description('free a lock whoever holds it, and wake its waiters')
    .argument('<name>')
    .requiredOption('--force', 'confirm this, although its holder may still be working')
    .option(
      '--owner <id>',
      'free it only if this owner still has it; exit 75 if another does',
      ownerId,
    )
    .action((name: string, { owner }: { owner?: string }) =>
      inSession((session) => unlock(session, name, owner)),
    );
  program
    .command('doctor')
    .description('check for what silently breaks locks')
    .action(() => inSession(doctor));

  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode === 0) return EXIT.ok;
    if (error.code === 'commander.help') return EXIT.usage;
    throw usageFailure(error, args);
  }
  return exitCode;
}
