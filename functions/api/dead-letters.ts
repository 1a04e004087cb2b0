import { isUtf8 } from 'node:buffer';
import { PING_ATTRIBUTE } from '../activation/ping.ts';
import { senderOn } from '../deployment.ts';
import { isRecord } from '../is-record.ts';
import { LIVE_STATES } from '../states.ts';
import { listSummaries } from '../lifecycle/listing.ts';
import { readTaskMessage, type TaskMessage } from '../lifecycle/message.ts';
import type { Message } from '../ports.ts';
import type { Reason } from '../problem.ts';
import { scopedTo, type Session } from './session.ts';

/** A message that a function kept failing on. */
export interface DeadLetter {
  /** Pub/Sub wraps the first message in a new one, and keeps nothing of its id. */
  id: string;
  /** The topic that it came from. Absent if that cannot be told any more. */
  topic?: string;
  subscription?: string;
  /** When it was first published. */
  sentAt: string;
  deliveries?: number;
  taskId?: string;
  /** In a few words, such as `cancel a`. */
  about: string;
  /** Those that its publisher set. */
  attributes: Record<string, string>;
  /** Its content: `data` if that is UTF-8 text, and else `base64`. */
  data?: string;
  base64?: string;
}

interface Opened {
  team?: string;
  letter: DeadLetter;
  message: Message;
  topicPath?: string;
  /** What it asks for, if it came from the tasks topic. */
  asked?: TaskMessage;
}

export type Replay =
  /** `newTaskId` is for a request that had no id. */
  { replayed: true; newTaskId?: string } | { replayed: false; reason: Reason };

/** Between Pub/Sub's clock and the functions', and for a last delivery that was still being handled. */
const MARGIN_MS = 10 * 60_000;
const CLOCK_SKEW_MS = 2000;
const CHOICE = 'Drop the letter, or force its replay.';
const SOURCE = 'CloudPubSubDeadLetterSource';

function subjectOf(
  asked: TaskMessage | undefined,
  attributes: Message['attributes'],
  taskId?: string,
): string {
  if (asked && 'marks' in asked) return `members of ${asked.marks.pipeline}`;
  if (asked && 'group' in asked) return `cancel group ${asked.group}`;
  if (asked) return `${'cancel' in asked ? 'cancel' : 'request'} ${taskId ?? 'without an id'}`;
  if (attributes[PING_ATTRIBUTE]) return "the doctor's ping";
  return attributes.JobName ?? attributes.objectId ?? attributes['ce-subject'] ?? '';
}

async function open({ origins, deployment }: Session, message: Message): Promise<Opened> {
  const { id, attributes, publishedAt } = message;
  const subscription = attributes[`${SOURCE}Subscription`];
  const topicPath = subscription ? await origins.topicOf(subscription) : undefined;
  const topic = topicPath?.split('/').at(-1);
  const sender = senderOn(deployment, topic ?? '', attributes);
  const asked = sender && readTaskMessage(message);
  // Without an id of its own, a request is read under the letter's.
  const taskId = !asked || 'marks' in asked || asked.taskId === id ? undefined : asked.taskId;
  const data = Buffer.from(message.data);
  const letter = {
    id,
    topic,
    subscription,
    sentAt: new Date(Date.parse(attributes[`${SOURCE}TopicPublishTime`] ?? '') || publishedAt).toISOString(),
    deliveries: Number(attributes[`${SOURCE}DeliveryCount`]) || undefined,
    taskId,
    about: subjectOf(asked, attributes, taskId),
    // Pub/Sub refuses the names that start with "goog" from a publisher.
    attributes: Object.fromEntries(
      Object.entries(attributes).filter(([name]) => !name.startsWith(SOURCE) && !name.startsWith('goog')),
    ),
    ...(isUtf8(data) ? { data: data.toString() } : { base64: data.toString('base64') }),
  };
  return { letter, message, topicPath, asked, team: sender?.team };
}

/** The request, if its identity was that of its first message. */
function withoutId(asked: TaskMessage | undefined) {
  if (!asked || !('requestHash' in asked)) return undefined;
  const { parsed, requestHash } = asked;
  const value = parsed?.sent;
  return isRecord(value) && (value.id ?? null) === null ? { value, requestHash } : undefined;
}

/** Why publishing the letter anew could do what its first message would not have. */
async function riskOfReplay(
  session: Session,
  { letter, message, asked }: Opened,
): Promise<Reason | undefined> {
  const sentAt = Date.parse(letter.sentAt);
  if (asked && 'cancel' in asked) {
    if (asked.group !== undefined) {
      const { value: later } = await listSummaries(
        session.store,
        { group: asked.group, states: LIVE_STATES, since: sentAt + 1 },
        { pageSize: 1 },
      ).next();
      const risk = `The task ${JSON.stringify(later?.id)} of this group began after the cancel was sent, and would be cancelled.`;
      return later ? { code: 'RESTARTED_SINCE', message: risk, fix: CHOICE } : undefined;
    }
    const task = await session.read(asked.taskId);
    if (!task || task.ended || task.run === 1 || Date.parse(task.createdAt) <= sentAt) return undefined;
    const risk = `Run ${task.run} of this task began after the cancel was sent, and would be cancelled.`;
    return { code: 'RESTARTED_SINCE', message: risk, fix: CHOICE };
  }
  const request = withoutId(asked);
  if (!request) return undefined;
  // A delivery may have recorded the task before it failed, and then the sweep has advanced it.
  const span = { since: sentAt - CLOCK_SKEW_MS, until: message.publishedAt + MARGIN_MS };
  for await (const task of listSummaries(session.store, span)) {
    if (task.requestHash !== request.requestHash || task.team !== session.store.team) continue;
    const risk = `It has no id, and the task ${JSON.stringify(task.id)} (${task.state}) holds the same request from that time. A replay may run it twice.`;
    return { code: 'ALREADY_RECORDED', message: risk, fix: CHOICE };
  }
  return undefined;
}

async function replay(session: Session, opened: Opened, force: boolean): Promise<Replay> {
  const { id, subscription, attributes } = opened.letter;
  if (!opened.topicPath) {
    const message = subscription
      ? `Its subscription ${subscription} is gone, or this account lacks pubsub.subscriptions.get on it, so its topic is unknown.`
      : 'It names no subscription, so its topic is unknown.';
    const fix = 'Take its data from the list of letters as JSON, publish that by hand, and drop the letter.';
    return { replayed: false, reason: { code: 'UNKNOWN_SOURCE', message, fix } };
  }
  const reason = force ? undefined : await riskOfReplay(scopedTo(session, { team: opened.team }), opened);
  if (reason) return { replayed: false, reason };

  const request = withoutId(opened.asked);
  // With an id of its own, a replay that is interrupted and repeated still starts one job.
  const newTaskId = request && `dead-letter-${id}`;
  const data = request
    ? Buffer.from(JSON.stringify({ ...request.value, id: newTaskId }))
    : opened.message.data;
  // Pub/Sub refuses a message with neither data nor attributes.
  const isEmpty = data.length === 0 && Object.keys(attributes).length === 0;
  await session.origins.publish(opened.topicPath, data, isEmpty ? { replayed: 'true' } : attributes);
  return { replayed: true, newTaskId };
}

/** Visits the letters with these ids, or all, and removes those for which `visit` gives true. Gives the ids found. */
async function visitLetters(
  session: Session,
  ids: readonly string[] | undefined,
  visit: (opened: Opened) => boolean | Promise<boolean>,
): Promise<string[]> {
  const found: string[] = [];
  await session.subscriptions.deadLetters(async (message) => {
    if (ids && !ids.includes(message.id)) return false;
    found.push(message.id);
    return visit(await open(session, message));
  });
  return found;
}

/** Shows each dead letter, and leaves it there. Gives their ids. */
export function listDeadLetters(session: Session, onLetter: (letter: DeadLetter) => void): Promise<string[]> {
  return visitLetters(session, undefined, ({ letter }) => {
    onLetter(letter);
    return false;
  });
}

/** Publishes these dead letters, or all, each on the topic that it came from. Gives the ids that were found. */
export function replayDeadLetters(
  session: Session,
  { ids, force = false }: { ids?: readonly string[]; force?: boolean },
  onOutcome: (outcome: Pick<DeadLetter, 'id' | 'topic'> & Replay) => void,
): Promise<string[]> {
  return visitLetters(session, ids, async (opened) => {
    const outcome = await replay(session, opened, force);
    onOutcome({ id: opened.letter.id, topic: opened.letter.topic, ...outcome });
    return outcome.replayed;
  });
}

/** Removes these dead letters for good. Gives the ids that were found. */
export function dropDeadLetters(session: Session, ids: readonly string[]): Promise<string[]> {
  return visitLetters(session, ids, () => true);
}
