import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryOneTime;

/** Answers each line (acquire PATH WAIT_MS, release PATH, count PATH FILE TIMES) with true or false. */
public class CuratorPeer {
  public static void main(String[] args) throws Exception {
    CuratorFramework curator = CuratorFrameworkFactory.newClient(args[0], new RetryOneTime(100));
    curator.start();
    Map<String, InterProcessMutex> mutexes = new HashMap<>();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ");
      InterProcessMutex mutex = mutexes.computeIfAbsent(words[1], path -> new InterProcessMutex(curator, path));
      boolean answer = true;
      if (words[0].equals("acquire")) answer = mutex.acquire(Long.parseLong(words[2]), TimeUnit.MILLISECONDS);
      else if (words[0].equals("release")) mutex.release();
      else {
        Path file = Path.of(words[2]);
        for (int left = Integer.parseInt(words[3]); left > 0; left--) {
          mutex.acquire();
          int count = Integer.parseInt(Files.readString(file));
          Thread.sleep(1);
          Files.writeString(file, Integer.toString(count + 1));
          mutex.release();
        }
      }
      System.out.println(answer);
    }
  }
}
