/** Milliseconds on the machine's monotonic clock, which all of its processes share. */
export function machineNow(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}
