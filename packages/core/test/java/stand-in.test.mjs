import { fileURLToPath } from 'node:url';
import { describeSharing } from './suite.mjs';

const main = fileURLToPath(new URL('stand-in/main.mjs', import.meta.url));

describe('beside a process that plays Redisson with raw commands', () => {
  const effort = process.env.FIGURES
    ? { turns: 400, rounds: 11, report: console.log }
    : { turns: 160, rounds: 3 };
  describeSharing(() => [process.execPath, main], { version: '4.7.0', winsRaces: true, ...effort });
});
