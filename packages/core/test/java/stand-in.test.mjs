import { fileURLToPath } from 'node:url';
import { describeSharing } from './suite.mjs';

const main = fileURLToPath(new URL('stand-in/main.mjs', import.meta.url));
const { FIGURES, LAG = '2' } = process.env;

// With a lag it loses every race, so that its share is what we leave it and not a matter of luck.
describe('beside a process that plays Redisson with raw commands', () => {
  const effort = FIGURES
    ? { turns: 400, rounds: 11, report: console.log }
    : { turns: 160, rounds: 3 };
  describeSharing(() => [process.execPath, main, LAG], { version: '4.7.0', ...effort });
});
