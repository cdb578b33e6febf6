#!/usr/bin/env node
import { reportFailure } from './failure.js';
import { runProgram } from './program.js';

const TIME_TO_FLUSH = 100;

runProgram(process.argv.slice(2)).then(
  (exitCode) => (process.exitCode = exitCode),
  (error) => {
    process.exitCode = reportFailure(error);
    // ioredis would keep its connection to a silent sentinel for two more seconds.
    setTimeout(() => process.exit(), TIME_TO_FLUSH).unref();
  },
);
