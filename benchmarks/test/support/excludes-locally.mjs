// A lock that excludes only the tasks of its own client, and sends Redis nothing.
export function open() {
  let last = Promise.resolve();
  return { run: (name, section) => (last = last.then(section)) };
}
