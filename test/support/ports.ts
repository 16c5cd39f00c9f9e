import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

/**
 * A loopback port that stays this process's, also while its server restarts. It is below the range that the system
 * gives to outgoing connections, and other test processes skip it because we keep the UDP port of the same number.
 * The port 10 000 above it, Redis Cluster's bus, is never handed out.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(10_000, 20_000);
    const reservation = createSocket('udp4').unref();
    try {
      await once(reservation.bind(port, '127.0.0.1'), 'listening');
      for (const each of [port, port + 10_000]) {
        const probe = createServer().listen(each, '127.0.0.1');
        await once(probe, 'listening');
        await once(probe.close(), 'close');
      }
      return port;
    } catch (error) {
      reservation.close();
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
}
