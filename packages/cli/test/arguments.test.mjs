import { expect } from 'chai';
import { count, duration } from '../dist/arguments.js';
import { expectFailure, useCli } from './support/cli.mjs';

describe('a time on the command line', () => {
  const { parseArg } = duration('--wait <time>', '');

  it('is read with or without a unit, in any case and with stray spaces', () => {
    const times = {
      0: 0,
      250: 250,
      '007': 7,
      '500ms': 500,
      '30s': 30_000,
      '5m': 300_000,
      '1h': 3_600_000,
      '1.1h': 3_960_000,
      '.5s': 500,
      '30S': 30_000,
      '500MS': 500,
      ' 30 s\r\n': 30_000,
      '2 Minutes': 120_000,
      2147483647: 2 ** 31 - 1,
    };
    for (const [text, time] of Object.entries(times)) expect(parseArg(text), text).to.equal(time);
  });

  it('is refused if it is unreadable, not whole milliseconds, or out of range', () => {
    const unreadable = ['', ' ', 's', '.', '30x', '1e3', '0x10', '1,5s', '1h30m', 'Infinity', '+1'];
    const outOfRange = ['-1', '-0', '-5s', '2147483648', '25d', '9'.repeat(400)];
    for (const text of [...unreadable, '1.5', '0.5ms', '1.0001s', ...outOfRange]) {
      expect(() => parseArg(text), text).to.throw(/Give a time/);
    }
  });
});

describe('a count on the command line', () => {
  const { parseArg } = count('--permits <count>', '', 1, 255);

  it('is decimal digits within its range', () => {
    expect(['1', ' 255\n', '010'].map((text) => parseArg(text))).to.deep.equal([1, 255, 10]);
    for (const text of ['', '0', '256', '-1', '1.5', '1e2', '0x10', '2x', '1 2', '9'.repeat(400)]) {
      expect(() => parseArg(text), text).to.throw(/from 1 to 255/);
    }
  });
});

describe('leasehold run with a bad number', () => {
  const fixture = useCli();

  for (const [flag, text] of [
    ['--timeout', '0s'],
    ['--wait', '-1s'],
    ['--min-hold', ''],
    ['--max-hold', '0'],
    ['--lease', '999ms'],
    ['--kill-after', '30x'],
    ['--permits', '0'],
    ['--conflict-exit-code', '256'],
  ]) {
    it(`refuses ${flag} '${text}' by name`, async () => {
      const result = await fixture.cli('run', fixture.name, flag, text, '--', 'echo', 'ran');
      expectFailure(result, 64, new RegExp(`${flag} .* is invalid. Give`));
    });
  }
});
