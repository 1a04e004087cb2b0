import { notified } from '../lifecycle/notified.ts';
import { answerPing, PING_ATTRIBUTE } from '../ping.ts';
import type { Services } from '../services.ts';
import { pubSubMessage } from './envelope.ts';

export async function onBatchEvent(event: unknown, services: Services): Promise<void> {
  const attributes = pubSubMessage(event, services.clock.now())?.attributes ?? {};
  await (attributes[PING_ATTRIBUTE]
    ? answerPing(services.store, 'onBatchEvent')
    : notified(services, attributes));
}
