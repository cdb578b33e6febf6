// A lock that excludes nobody.
export const open = () => ({ run: async (name, section) => section() });
