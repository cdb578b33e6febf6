import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.redisson.Redisson;
import org.redisson.api.RAtomicLong;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

/** Redisson as the other party, with default settings. party.mjs describes the lines. */
public class Party {
  private static RedissonClient redisson;

  public static void main(String[] args) throws Exception {
    Config config = new Config();
    config.useSingleServer().setAddress(args[0]);
    redisson = Redisson.create(config);

    Map<String, ExecutorService> threads = new HashMap<>();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] words = line.split(" ");
      threads
          .computeIfAbsent(words[1], thread -> Executors.newSingleThreadExecutor())
          .execute(() -> System.out.println(words[0] + " " + answer(words)));
    }
    System.exit(0);
  }

  private static String answer(String[] words) {
    try {
      return "ok " + run(words[2], words[3], words[4], Arrays.copyOfRange(words, 5, words.length));
    } catch (Throwable error) {
      return "error " + error.toString().replace('\n', ' ');
    }
  }

  private static Object run(String verb, String kind, String name, String[] args) throws Exception {
    switch (verb) {
      case "take" -> {
        return take(kind, name);
      }
      case "try" -> {
        return tryOnce(kind, name);
      }
      case "tryFor" -> {
        return lock(kind, name).tryLock(Long.parseLong(args[0]), TimeUnit.MILLISECONDS);
      }
      case "token" -> {
        return callByName(lock(kind, name), "getToken");
      }
      case "contend" -> {
        return contend(kind, name, Long.parseLong(args[0]), Long.parseLong(args[1]));
      }
      case "give" -> give(kind, name, args.length > 0 ? args[0] : null);
      case "force" -> lock(kind, name).forceUnlock();
      case "await" -> redisson.getCountDownLatch(name).await();
      case "countDown" -> redisson.getCountDownLatch(name).countDown();
      case "delete" -> redisson.getCountDownLatch(name).delete();
      default -> throw new IllegalArgumentException(verb);
    }
    return null;
  }

  /** Calls a method that older versions lack, so that this file compiles against those too. */
  private static Object callByName(Object target, String method, String... args) {
    try {
      Class<?>[] types = Arrays.stream(args).map(String::getClass).toArray(Class<?>[]::new);
      return target.getClass().getMethod(method, types).invoke(target, (Object[]) args);
    } catch (ReflectiveOperationException error) {
      throw new IllegalStateException(error.getCause() == null ? error : error.getCause());
    }
  }

  private static RLock lock(String kind, String name) {
    return switch (kind) {
      case "lock" -> redisson.getLock(name);
      case "fenced" -> (RLock) callByName(redisson, "getFencedLock", name);
      case "fair" -> redisson.getFairLock(name);
      case "spin" -> (RLock) callByName(redisson, "getSpinLock", name);
      case "read" -> redisson.getReadWriteLock(name).readLock();
      case "write" -> redisson.getReadWriteLock(name).writeLock();
      case "multi" -> redisson.getMultiLock(
          Arrays.stream(name.split(",")).map(each -> lock("lock", each)).toArray(RLock[]::new));
      default -> throw new IllegalArgumentException(kind);
    };
  }

  /** Gives a permit's id, where there is one. */
  private static String take(String kind, String name) throws Exception {
    switch (kind) {
      case "permits" -> {
        return redisson.getPermitExpirableSemaphore(name).acquire();
      }
      case "semaphore" -> redisson.getSemaphore(name).acquire();
      case "fenced" -> callByName(lock(kind, name), "lockAndGetToken");
      default -> lock(kind, name).lock();
    }
    return null;
  }

  private static boolean tryOnce(String kind, String name) {
    return switch (kind) {
      case "permits" -> redisson.getPermitExpirableSemaphore(name).tryAcquire() != null;
      case "semaphore" -> redisson.getSemaphore(name).tryAcquire();
      default -> lock(kind, name).tryLock();
    };
  }

  private static void give(String kind, String name, String id) {
    switch (kind) {
      case "permits" -> redisson.getPermitExpirableSemaphore(name).release(id);
      case "semaphore" -> redisson.getSemaphore(name).release();
      default -> lock(kind, name).unlock();
    }
  }

  /** The same as section.mjs. */
  private static String contend(String kind, String name, long hold, long total) throws Exception {
    RAtomicLong inside = redisson.getAtomicLong("inside:" + name);
    RAtomicLong allTurns = redisson.getAtomicLong("turns:" + name);
    RAtomicLong value = redisson.getAtomicLong("value:" + name);
    long turns = 0;
    long peak = 0;
    for (long turn = 0; turn < total; turns++) {
      String id = take(kind, name);
      peak = Math.max(peak, inside.incrementAndGet());
      turn = allTurns.incrementAndGet();
      long before = value.get();
      Thread.sleep(hold);
      value.set(before + 1);
      inside.decrementAndGet();
      give(kind, name, id);
    }
    return turns + " " + peak;
  }
}
