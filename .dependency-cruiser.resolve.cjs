// Left to itself, dependency-cruiser takes `mutex.lua.js` for `mutex.lua`, and drops the import.
module.exports = { resolve: { extensionAlias: { '.js': ['.ts', '.js'] } } };
