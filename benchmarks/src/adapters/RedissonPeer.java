import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.StringCodec;
import org.redisson.config.Config;

/**
 * Redisson with default settings and a blocking thread for each task. It measures a round as
 * worker/cycles.ts does. worker/jvm.ts sends it lines of words, and it answers each with JSON.
 */
public class RedissonPeer {
  private static RedissonClient redisson;

  public static void main(String[] args) throws Exception {
    // The suite reports the end of this process as the library's failure.
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, error) -> {
          System.err.println(error);
          Runtime.getRuntime().halt(1);
        });
    Config config = new Config();
    config
        .useSingleServer()
        .setAddress(System.getenv("PEER_ADDRESS"))
        .setDatabase(Integer.parseInt(System.getenv("PEER_DB")))
        .setUsername(System.getenv("PEER_USERNAME"))
        .setPassword(System.getenv("PEER_PASSWORD"));
    redisson = Redisson.create(config);

    Round round = null;
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] words = line.split(" ");
      String answer = null;
      switch (words[0]) {
        case "ping" -> {}
        case "prepare" -> round = new Round(words[1], words[2], words[3], words[4]);
        case "run" -> round.run(Long.parseLong(words[1]));
        case "progress" -> answer = round.progress();
        case "tally" -> answer = round.tally();
        default -> throw new IllegalArgumentException(words[0]);
      }
      System.out.println("answer " + answer);
    }
    System.exit(0);
  }

  private static double now() {
    return System.nanoTime() / 1e6;
  }

  private static class Round {
    final String work;
    final List<Task> tasks = new ArrayList<>();
    final AtomicInteger grants = new AtomicInteger();
    final AtomicInteger queries = new AtomicInteger();
    final CompletableFuture<Double> deadline = new CompletableFuture<>();

    Round(String kind, String name, String taskCount, String work) {
      this.work = work;
      for (int task = 0; task < Integer.parseInt(taskCount); task++) {
        tasks.add(new Task(kind, work.equals("none") ? name + ":" + task : name));
      }
      // Starting the threads is not part of the round.
      tasks.forEach(Task::start);
    }

    void run(long duration) throws InterruptedException {
      deadline.complete(now() + duration);
      Thread.sleep(duration);
    }

    String progress() {
      long unfinished = tasks.stream().filter(Task::isAlive).count();
      return "{\"grants\":%s,\"queries\":%s,\"unfinished\":%s}".formatted(grants, queries, unfinished);
    }

    /** Is asked for once every task has ended. A list of numbers prints as JSON. */
    String tally() {
      return "{\"cycles\":%s,\"grantsByClient\":[%s],\"waits\":%s,\"stays\":%s}"
          .formatted(
              tasks.stream().map(task -> task.cycles).toList(),
              tasks.stream().mapToInt(task -> task.grantsInTime).sum(),
              tasks.stream().flatMap(task -> task.waits.stream()).toList(),
              tasks.stream().flatMap(task -> task.stays.stream()).toList());
    }

    class Task extends Thread {
      final String kind;
      final String name;
      final List<Double> waits = new ArrayList<>();
      final List<Stay> stays = new ArrayList<>();
      int cycles;
      int grantsInTime;

      Task(String kind, String name) {
        this.kind = kind;
        this.name = name;
      }

      @Override
      public void run() {
        double end = deadline.join();
        for (double time = now(); time < end; ) {
          RLock lock =
              switch (kind) {
                case "lock" -> redisson.getLock(name);
                case "fair" -> redisson.getFairLock(name);
                case "read" -> redisson.getReadWriteLock(name).readLock();
                default -> throw new IllegalArgumentException(kind);
              };
          lock.lock();
          section(time, end);
          lock.unlock();
          time = now();
          if (time <= end) cycles++;
        }
      }

      void section(double askedAt, double end) {
        double from = now();
        grants.incrementAndGet();
        if (from < end) grantsInTime++;
        waits.add(Math.min(from, end) - askedAt);
        if (work.equals("none")) return;
        if (work.equals("query") && from < end) {
          queries.incrementAndGet();
          redisson.getBucket(name + ":data", StringCodec.INSTANCE).get();
        }
        stays.add(new Stay(from, now()));
      }
    }
  }

  private record Stay(double from, double to) {
    @Override
    public String toString() {
      return "{\"from\":" + from + ",\"to\":" + to + ",\"onlyReads\":false}";
    }
  }
}
