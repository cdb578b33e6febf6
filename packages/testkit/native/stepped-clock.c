// Preloaded into a Redis server, it adds the milliseconds in a file to that process's time of day.
// libfaketime would do, but hangs beside jemalloc, which reads the clock while that is starting.
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static volatile int32_t *offset;

__attribute__((constructor)) static void mapOffset(void) {
  int file = open(getenv("STEPPED_CLOCK_FILE"), O_RDONLY);
  void *mapped = mmap(NULL, sizeof *offset, PROT_READ, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) abort();
  close(file);
  offset = mapped;
}

static int64_t microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1000000LL + now.tv_nsec / 1000 + (offset ? *offset * 1000LL : 0);
}

int gettimeofday(struct timeval *restrict result, void *restrict zone) {
  int64_t now = microseconds();
  result->tv_sec = now / 1000000;
  result->tv_usec = now % 1000000;
  return 0;
}

time_t time(time_t *result) {
  time_t now = microseconds() / 1000000;
  if (result) *result = now;
  return now;
}
