// Preloaded into a child process, so that it loads one module of the product with a bug in it.
const { loadInstead } = require('../../dist/plants/patch/load.js');

loadInstead(JSON.parse(process.env.LEASEHOLD_PLANT));
