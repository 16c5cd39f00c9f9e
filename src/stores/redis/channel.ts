import type { StoreContext } from '../../store.ts';
import { CHANNEL_PREFIX } from './protocol.ts';
import type { Subscriber } from './topology.ts';

/** The instance's own channel, on which scripts push grants and revocations. */
export class Channel implements Subscriber {
  readonly name: string;
  /** While this is false, the server tells waiters to poll. */
  listening = false;
  private readonly context: StoreContext;
  private refused = false;
  private warned = false;

  constructor(context: StoreContext) {
    this.name = CHANNEL_PREFIX + context.instance;
    this.context = context;
  }

  message(text: string, trusted: boolean): void {
    for (const item of text.split(' ')) {
      const colon = item.indexOf(':');
      const nonce = item.slice(0, colon);
      const what = Number(item.slice(colon + 1));
      // A grant that may have come from a deposed primary is only a reason to ask.
      if (what > 0 && trusted) this.context.granted(nonce, what);
      else if (what < 0) this.context.revoked(nonce);
      else this.context.wake(nonce);
    }
  }

  up(): void {
    this.listening = true;
    this.context.wakeAll();
  }

  /** Once, and only when asked: the refusal may come before anybody can be listening for warnings. */
  warnIfRefused(): void {
    if (!this.refused || this.warned) return;
    this.warned = true;
    const remedy = `Add +subscribe +publish &${CHANNEL_PREFIX}* to its ACL`;
    this.context.warn('NO_CHANNELS', `This Redis user may not subscribe, so waiters poll and are slower. ${remedy}`);
  }

  down(error?: Error): void {
    this.refused ||= /NOPERM/.test(error?.message ?? '');
    if (!this.listening) return;
    this.listening = false;
    this.context.wakeAll();
  }
}
