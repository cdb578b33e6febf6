import process from 'node:process';
import { mainJob } from './job.mjs';

// No top-level await, which CommonJS output cannot express.
mainJob(process.argv[2]).then((facts) => console.log(JSON.stringify(facts)));
