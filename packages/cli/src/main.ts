#!/usr/bin/env node
import { reportFailure } from './failure.js';
import { runProgram } from './program.js';

runProgram(process.argv.slice(2)).then(
  (exitCode) => (process.exitCode = exitCode),
  (error) => (process.exitCode = reportFailure(error)),
);
