#!/usr/bin/env node
import { EXIT, statusOf, toFailure } from './exit.ts';
import { runProgram } from './program.ts';
import { leaveTerminalAlone, say } from './terminal.ts';

leaveTerminalAlone();
runProgram(process.argv.slice(2)).catch((error) => {
  const { status, message } = toFailure(error);
  if (message) say(message);
  process.exitCode = status;
  // A shell leaves its loop on Ctrl-C only if its child died of the signal.
  if (status === statusOf('SIGINT')) process.removeAllListeners('SIGINT').kill(process.pid, 'SIGINT');
  // An attempt to connect that outlasted --wait is still under way.
  if (status === EXIT.unavailable) process.exit();
});
