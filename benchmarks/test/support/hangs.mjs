// With auto-pipelining it never grants; without, it blocks its process.
export const open = ({ redis }) => ({
  run() {
    if (!redis.enableAutoPipelining) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    return new Promise(() => undefined);
  },
});
