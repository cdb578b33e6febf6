// Prints what shows whether the entries share one core, and whether its names survived the build.
import * as leasehold from 'leasehold';
import * as opentelemetry from 'leasehold/opentelemetry';

function errorOf(action) {
  try {
    action();
  } catch (error) {
    return error;
  }
}

const client = leasehold.createClient();
const exported = (module) =>
  Object.keys(module).filter((name) => !['default', '__esModule', 'module.exports'].includes(name));

console.log(
  JSON.stringify({
    exports: [exported(leasehold), exported(opentelemetry)],
    isShared: errorOf(() => opentelemetry.instrument(null)) instanceof leasehold.LeaseholdError,
    names: [client.constructor.name, leasehold.LeaseholdError.name, leasehold.createClient.name],
    stack: errorOf(() => client.getLock('')).stack,
  }),
);
await client.close();
