import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.ExponentialBackoffRetry;

/**
 * One process of a workload, locking with Curator's InterProcessMutex. Arguments: ZooKeeper's host:port, and the port of
 * a Redis on 127.0.0.1. It prints "ready", and then answers each line of its input with one line.
 *
 * <pre>
 * in:  callers (one|fresh|zipf) name (counterKey|-) startAt durationMs      durationMs 0 is one cycle for each caller
 * out: cyclesInTime finishedAt waitMs...
 * </pre>
 */
public class Contender {
  record Round(int callers, String names, String name, String counterKey, long startAt, long durationMs) {}

  record Tally(int cycles, long finishedAt, List<Long> waitsNs) {}

  static final AtomicLong fresh = new AtomicLong();
  static final long pid = ProcessHandle.current().pid();
  static CuratorFramework curator;
  static Socket redis;
  static BufferedReader replies;

  public static void main(String[] args) throws Exception {
    curator = CuratorFrameworkFactory.newClient(args[0], new ExponentialBackoffRetry(100, 3));
    curator.start();
    curator.blockUntilConnected();
    redis = new Socket("127.0.0.1", Integer.parseInt(args[1]));
    redis.setTcpNoDelay(true);
    replies = new BufferedReader(new InputStreamReader(redis.getInputStream()));
    ExecutorService threads = Executors.newCachedThreadPool();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    System.out.println("ready");
    for (String line; (line = input.readLine()) != null; ) {
      String[] f = line.trim().split(" ");
      Round round = new Round(Integer.parseInt(f[0]), f[1], f[2], f[3], (long) Double.parseDouble(f[4]), Long.parseLong(f[5]));
      List<Callable<Tally>> callers = new ArrayList<>();
      for (int i = 0; i < round.callers; i++) callers.add(() -> call(round));
      int cycles = 0;
      long finishedAt = 0;
      StringBuilder waits = new StringBuilder();
      for (Future<Tally> each : threads.invokeAll(callers)) {
        Tally tally = each.get();
        cycles += tally.cycles;
        finishedAt = Math.max(finishedAt, tally.finishedAt);
        for (long ns : tally.waitsNs) waits.append(' ').append(ns / 1_000 / 1e3);
      }
      System.out.println(cycles + " " + finishedAt + waits);
    }
    curator.close();
    System.exit(0);
  }

  static Tally call(Round round) throws Exception {
    Thread.sleep(Math.max(0, round.startAt - System.currentTimeMillis()));
    long endAt = round.startAt + round.durationMs;
    List<Long> waitsNs = new ArrayList<>();
    int cycles = 0;
    long now;
    do {
      InterProcessMutex mutex = new InterProcessMutex(curator, path(round));
      long askedAt = System.nanoTime();
      mutex.acquire();
      waitsNs.add(System.nanoTime() - askedAt);
      try {
        if (!round.counterKey.equals("-")) work(round.counterKey);
      } finally {
        mutex.release();
      }
      now = System.currentTimeMillis();
      if (now <= endAt || round.durationMs == 0) cycles++;
    } while (now < endAt);
    return new Tally(cycles, now, waitsNs);
  }

  static String path(Round round) {
    String path = "/curator/" + round.name;
    return switch (round.names) {
      case "fresh" -> path + "-" + pid + "-" + fresh.incrementAndGet();
      case "zipf" -> path + "-" + (long) Math.pow(100_000, ThreadLocalRandom.current().nextDouble());
      default -> path;
    };
  }

  /** Only the lock keeps the threads from using the socket together. */
  static void work(String key) throws IOException {
    long value = send("GET " + key).equals("$-1") ? 0 : Long.parseLong(replies.readLine());
    send("SET " + key + " " + (value + 1));
  }

  static String send(String command) throws IOException {
    redis.getOutputStream().write((command + "\r\n").getBytes());
    return replies.readLine();
  }
}
