import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { MAIN, useCli } from './support/cli.mjs';

const LIST = `find /proc/$$/fd -mindepth 1 -printf '%f %l\\n'; exit`;
const FILL_3_TO_20 = Array.from({ length: 18 }, (_, at) => `${at + 3}<in`).join(' ');

// Some builds of OpenSSL leave this open in every child of Node.
const linesOf = (text) =>
  text.split('\n').filter((line) => line !== '' && !line.endsWith('/dev/urandom'));

// Only Linux shows which descriptors a process was given.
if (process.platform === 'linux') {
  describe('the file descriptors of leasehold run', () => {
    const fixture = useCli();
    let cwd;

    beforeEach(() => {
      cwd = mkdtempSync(join(tmpdir(), 'leasehold-descriptors-'));
      writeFileSync(join(cwd, 'in'), 'one\ntwo\n');
      fixture.defer(() => rmSync(cwd, { recursive: true }));
    });

    /** Runs a bash script, in which `run` puts a command under the lock. */
    async function bash(script) {
      const env = { NODE: process.execPath, MAIN, NAME: fixture.name, LIST };
      const run = 'run() { "$NODE" "$MAIN" run "$NAME" -- "$@"; }';
      const { code, stdout, stderr } = await fixture.spawn('bash', ['-c', `${run}; ${script}`], {
        env,
        cwd,
      }).ended;
      expect({ code, stderr }).to.deep.equal({ code: 0, stderr: '' });
      return stdout;
    }

    it('lets the command write, read on from the same offset, and use <(…)', async () => {
      const command = `sh -c 'echo hi >&3; cat - "$1" <&7' sh <(echo piped)`;
      expect(await bash(`exec 7<in; read line <&7; run ${command} 3>out`)).to.equal('two\npiped\n');
      expect(readFileSync(join(cwd, 'out'), 'utf8')).to.equal('hi\n');
    });

    for (const [what, opened] of Object.entries({
      'none are opened': '',
      'they lie among those of Node': '3>out 5</dev/null 9>&1 15<. 16<in 17<in 19<in 200<in',
      'they leave no gap': FILL_3_TO_20,
      'they are both ends of a pipe': '3< <(:) 4>/dev/fd/3',
    })) {
      it(`gives the command what it would have had without leasehold, when ${what}`, async () => {
        const stdout = await bash(
          `exec ${opened}; bash -c "$LIST"; echo under; run bash -c "$LIST"; exit`,
        );
        const [direct, under] = stdout.split('under\n').map(linesOf);
        expect(direct).to.have.length.above(2);
        expect(under).to.deep.equal(direct);
      });
    }

    it("passes a Node parent's socket on, but not its channel or what a preload opens", async () => {
      const preload = join(cwd, 'preload.cjs');
      writeFileSync(preload, `require('node:fs').openSync(__filename);`);
      const stdio = ['pipe', 'pipe', 'pipe', 'ipc', 'pipe'];
      const list = async (...args) => {
        const { stdout } = await fixture.spawn(args.shift(), args, { stdio }).ended;
        return linesOf(stdout).map((line) => line.replace(/\[\d+]$/, ''));
      };
      const command = ['bash', '-c', LIST];
      const direct = await list(...command);
      expect(direct).to.include.members(['3 socket:', '4 socket:']);
      const under = await list(
        process.execPath,
        '-r',
        preload,
        MAIN,
        'run',
        fixture.name,
        '--',
        ...command,
      );
      expect(under).to.deep.equal(direct.filter((line) => line !== '3 socket:'));
    });
  });
}
