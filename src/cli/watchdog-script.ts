/**
 * The watchdog, in POSIX sh: a second Node process would double the cost of starting a command. It is alone in its
 * session, so nothing that is sent to lockstead or to its process group reaches it.
 *
 * MARK, in its environment, names a variable that the command and its descendants inherit. It reads orders:
 *
 *   watch PID            the command has started
 *   alarm SECONDS GRACE  stop everything after SECONDS, unless another alarm comes first; allow GRACE from TERM to KILL
 *   probe                answer "left" if the command's process group still has members, else "clear"
 *   stop all, stop left  stop every descendant, or only those that `probe` sees; answer "stopping" if there are any
 *   leave                stop nothing
 *
 * The end of its input, which is how it learns that lockstead has died, is "stop all". After "leave", and
 * once a stop is complete, it answers "over" and obeys nothing more.
 */
export const WATCHDOG_SCRIPT = String.raw`
trap '' HUP INT TERM PIPE

# after SECONDS COMMAND...: one timer at a time. If sleep fails, the command runs at once, which is the safe side.
after() {
  (
    sleep "$1" &
    trap 'kill -s KILL $!; wait; exit' USR1
    wait
    shift
    "$@"
  ) &
  timer=$!
}
cancel() {
  [ -z "$timer" ] || { kill -s USR1 "$timer"; wait "$timer"; }
  timer=
}

# Lines of "pid state parent group", and of "pid marked". A process chooses its own name, line breaks included, so
# the pid is taken from the file's name.
processes() {
  if [ -r /proc/self/stat ]; then
    grep -s '' /proc/[0-9]*/stat | sed -n 's|^/proc/\([0-9]*\)/stat:.*) |\1 |p'
    grep -ls "$MARK=" /proc/[0-9]*/environ | sed 's|^/proc/\([0-9]*\).*|\1 marked|'
  else
    ps -A -o pid= -o stat= -o ppid= -o pgid=
  fi
}

# scan SCOPE: the live processes in scope or already in $found, and their descendants, into $found.
scan() {
  found=$(processes | awk -v scope="$1" -v root="$root" -v known="$found" -v lockstead="$PPID" '
    $2 == "marked" { marked[$1] = 1; next }
    $2 !~ /^[ZX]/ { parent[$1] = $3; group[$1] = $4 }
    END {
      for (i = split(known, pids); i > 0; i--) ours[pids[i]] = 1
      home = (lockstead in group) ? group[lockstead] : -1
      for (p in parent) {
        if (p == root || group[p] == root || ((p in marked) && (scope == "all" || group[p] == home))) ours[p] = 1
      }
      do {
        grew = 0
        for (p in parent) if (!(p in ours) && (parent[p] in ours)) grew = ours[p] = 1
      } while (grew)
      for (p in parent) if (p in ours) printf "%s ", p
    }')
}

# family PID...: adds them and their descendants to $found, on Linux. Unlike a scan, it starts no program and reads
# no stranger's entry, so it is quick on an overloaded host too.
family() {
  for pid; do
    [ -r "/proc/$pid/task/$pid/children" ] || continue
    found="$found $pid"
    for list in /proc/"$pid"/task/*/children; do
      children=
      read -r children < "$list"
      family $children
    done
  done
}

# Sends TERM to those in $found that have not had it.
tell() {
  [ -z "$found" ] || echo stopping
  for pid in $found; do
    case "$told " in *" $pid "*) continue ;; esac
    told="$told $pid"
    kill -s TERM "$pid"
    kill -s CONT "$pid"
  done
}

strike() {
  found=
  family "$root"
  kill -s KILL -- $found "-$root"
}

# The command, its descendants and its group are stopped on time however slow the scans are, which find the strays.
stop() {
  after "$grace" strike
  family "$root"
  tell
  scan "$1"
  tell
  while [ -n "$found" ] && kill -0 "$timer"; do
    sleep 0.02
    scan "$1"
  done
  cancel
  pause=0
  while [ -n "$found" ]; do
    # Stopped, a process can neither fork nor orphan a child between the scan and the kill.
    kill -s STOP $found
    scan "$1"
    kill -s KILL $found
    sleep $pause
    scan "$1"
    pause=0.1
  done
}

# Turns a missed alarm and the end of input into orders, so that obey has one thing to wait for.
relay() {
  while read -r order first second; do
    if [ "$order" = alarm ]; then
      cancel
      echo "grace $second"
      after "$first" echo stop all
    else
      echo "$order $first"
    fi
  done
  cancel
  echo stop all
}

obey() {
  while read -r order value; do
    case $order in
      watch) root=$value ;;
      grace) grace=$value ;;
      probe) scan left; [ -z "$found" ] && echo clear || echo left; found= ;;
      stop) stop "$value"; break ;;
      leave) break ;;
    esac
  done
  echo over
}

root=none grace=0 timer= found= told=
relay | obey
`;
