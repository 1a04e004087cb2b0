import { readDeployment } from '../../functions/deployment.ts';
import { messageEvent, type CloudEvent } from '../local/cloud-events.ts';
import { sampleRequest } from './planner-requests.ts';

const deployment = readDeployment({});

/** A sample request, as Eventarc delivers it. */
export function taskEvent(index: number, more: object = {}): CloudEvent {
  const data = Buffer.from(JSON.stringify({ ...sampleRequest(index), ...more }));
  return messageEvent(deployment, 'tasks', {
    id: String(index),
    data,
    attributes: {},
    publishedAt: Date.now(),
  });
}
