// Preloaded into each worker, so that it loads one module of the product with a bug in it.
const { loadInstead } = require('../../../simulation/dist/plants/patch/load.js');

loadInstead(JSON.parse(process.env.CHAOS_PLANT));
