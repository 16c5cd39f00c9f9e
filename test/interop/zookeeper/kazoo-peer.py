"""Answers each line (acquire PATH WAIT_MS, release PATH, count PATH FILE TIMES) with true or false."""
import sys
import time
from pathlib import Path

from kazoo.client import KazooClient
from kazoo.exceptions import LockTimeout

client = KazooClient(sys.argv[1])
client.start()
locks = {}
for line in sys.stdin:
    command, path, *rest = line.split()
    answer = True
    if command == "release":
        locks.pop(path).release()
    elif command == "acquire":
        locks[path] = client.Lock(path, "python")
        try:
            answer = locks[path].acquire(timeout=int(rest[0]) / 1000)
        except LockTimeout:
            answer = False
    else:
        file = Path(rest[0])
        lock = client.Lock(path)
        for _ in range(int(rest[1])):
            with lock:
                count = int(file.read_text())
                time.sleep(0.001)
                file.write_text(str(count + 1))
    print(str(answer).lower(), flush=True)
