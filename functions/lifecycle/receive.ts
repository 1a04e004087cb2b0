import { klona } from 'klona/json';
import { drawNonce, taskKey } from '../job/job-id.ts';
import { advance, contextOf, publishEvent } from './advance.ts';
import {
  isWorthKeeping,
  blankRecord,
  CANCELLED,
  cancelledBy,
  takeRequest,
  admit,
} from './decide/admission.ts';
import { finish } from './decide/announce.ts';
import { idInUse } from './events.ts';
import { asSubmitted } from './members/outcomes.ts';
import type { ReceivedRequest } from './message.ts';
import { wholeEvent } from './describe.ts';
import { liveAttempt, hasEnded, isClosed, type TaskRecord } from './record.ts';
import { keepRun } from './runs.ts';
import type { Services } from './services.ts';
import { rounds } from './documents.ts';
import { type StoredTask, loadTask, saveTask } from './storage.ts';
import type { Reason } from '../problem.ts';
import { whyNotAdmit, whyNotReplace } from './owners.ts';

/** Bounds the record. */
const MAX_TURNED_AWAY = 100;

const wasTurnedAway = ({ messageId }: ReceivedRequest, { turnedAway }: TaskRecord) =>
  turnedAway?.some((id) => id === messageId) ?? false;

/** A task that is blocked or waits for a place has no job. A rerun replaces it with no end, to spare its dependants. */
function isIdle(record: TaskRecord): boolean {
  const attempt = liveAttempt(record);
  return !hasEnded(record) && !record.cancelling && (!attempt || attempt.place === 'wanted');
}

/** Nothing is lost in replacing a run that has sent its events. */
const isReplaceable = (record: TaskRecord) =>
  isClosed(record) || (isIdle(record) && record.sentSeq === record.lastSeq);

function meaningOf(
  received: ReceivedRequest,
  record: TaskRecord,
): 'stale' | 'restart' | 'repeat' | 'conflict' {
  if (received.run < record.run) return 'stale';
  const awaited = record.requestHash === null;
  const overtaken = awaited && (record.cancelSentAt ?? 0) >= received.sentAt;
  const isOver = received.parsed?.request.rerun
    ? hasEnded(record) || isIdle(record)
    : hasEnded(record) && record.state !== 'succeeded';
  if (received.run > record.run && isOver && !overtaken)
    return wasTurnedAway(received, record) ? 'conflict' : 'restart';
  return awaited || received.requestHash === record.requestHash ? 'repeat' : 'conflict';
}

function publishConflict(
  services: Services,
  record: TaskRecord,
  received: ReceivedRequest,
  reason?: Reason,
): Promise<void> {
  const event = wholeEvent(record, {
    run: record.run,
    seq: 0,
    state: 'conflict',
    time: new Date(services.clock.now()).toISOString(),
    storedState: record.state,
    requestHash: received.requestHash,
    reason: reason ?? idInUse(record, received.messageId),
  });
  return publishEvent(services, event);
}

/**
 * A higher run would restart the task once it has ended, so its refusal is stored: a late copy of the message
 * gets the same answer, and a client that missed the event can read it. False if another writer came first.
 */
async function turnAway(
  services: Services,
  stored: StoredTask,
  received: ReceivedRequest,
  reason?: Reason,
): Promise<boolean> {
  const { record } = stored;
  const { run, messageId } = received;
  if (run > record.run && (reason || !hasEnded(record)) && messageId && !wasTurnedAway(received, record)) {
    const turnedAway = [...(record.turnedAway ?? []), messageId].slice(-MAX_TURNED_AWAY);
    if (
      !(await saveTask(services, { ...record, turnedAway, turnedAwayFor: reason }, stored, {
        dueAt: stored.dueAt,
      }))
    )
      return false;
  }
  await publishConflict(services, record, received, reason);
  return true;
}

/** Finishes whatever an earlier delivery left undone, and tells a restarted pipeline where the task stands. */
async function repeat(services: Services, task: StoredTask): Promise<void> {
  const { record } = task;
  const latest = record.events.at(-1);
  if (latest && latest.seq <= record.sentSeq) await publishEvent(services, wholeEvent(record, latest));
  await advance(services, task);
}

/** The first record of a run, and why it may not replace the earlier one, if so. */
async function newRun(
  services: Services,
  received: ReceivedRequest,
  earlier?: TaskRecord,
): Promise<{ record: TaskRecord; conflict?: Reason }> {
  const [nonce, context] = [drawNonce(services.random), await contextOf(services)];
  const record = await admit(received, nonce, context, earlier);
  const conflict = earlier && whyNotReplace(earlier, record, context);
  if (conflict) return { record, conflict };
  const problem = await whyNotAdmit(services.store, record, context);
  if (problem && received.parsed) {
    // Its rejection must not count as a failure of the other's group.
    const [{ parsed }, errors] = [received, [problem]];
    const request = {
      ...parsed.request,
      group: problem.field === 'group' ? undefined : parsed.request.group,
    };
    const refused = { ...parsed, request, errors, own: { ...parsed.own, errors } };
    return { record: await admit({ ...received, parsed: refused }, nonce, context, earlier) };
  }
  // Only the plan tells whether a rule makes the task learn from its kind.
  if (!record.terms.kind?.learns || !liveAttempt(record)) return { record };
  return { record: await admit(received, nonce, await contextOf(services, record.terms), earlier) };
}

/** Takes a request, however often it comes. */
export async function receive(services: Services, request: ReceivedRequest): Promise<void> {
  const received = await asSubmitted(services.store, request);
  const key = taskKey(received.taskId, services.store);
  // Most ids are new, so the first round writes without reading.
  let stored: StoredTask | undefined;
  for (const _round of rounds(key)) {
    const meaning = stored ? meaningOf(received, stored.record) : 'restart';
    if (!stored || (meaning === 'restart' && isReplaceable(stored.record))) {
      const { record, conflict } = await newRun(services, received, stored?.record);
      if (stored && conflict) {
        if (await turnAway(services, stored, received, conflict)) return;
      } else {
        const writes = stored && isWorthKeeping(stored.record) ? [keepRun(stored, services.clock.now())] : [];
        const saved = await saveTask(services, record, stored, { writes });
        if (saved) return advance(services, saved, { isNew: true });
      }
    } else if (meaning === 'restart') {
      // The new run replaces the outbox, so the old run's events go out first.
      await advance(services, stored);
    } else if (meaning === 'stale') {
      return services.log.info(
        { taskId: received.taskId, run: received.run },
        'Ignored a request for an earlier run',
      );
    } else if (meaning === 'conflict') {
      if (await turnAway(services, stored, received)) return;
    } else {
      const { record } = stored;
      const { run } = received;
      if (run === record.run && record.requestHash !== null) return repeat(services, stored);
      const renumbered = { ...klona(record), run };
      // A task that was cancelled in advance gets its request and labels now.
      if (record.requestHash === null) await takeRequest(renumbered, received, await contextOf(services));
      const saved = await saveTask(services, renumbered, stored);
      if (saved) return repeat(services, saved);
    }
    stored = await loadTask(services.store, key);
  }
}

/** A cancel that comes before its request ends the task at once; the request then counts as a repeat. */
async function cancelledInAdvance(services: Services, taskId: string, by?: string): Promise<TaskRecord> {
  const context = await contextOf(services);
  const record = blankRecord(taskId, 1, drawNonce(services.random), context.now, services.store.team);
  if (by) record.cancelling = cancelledBy(by);
  finish(record, context, 'cancelled', { reason: record.cancelling ?? CANCELLED });
  return record;
}

/** `sentAt` keeps a late copy from cancelling a restart, and lets an early one cancel a restart that it overtook. */
export async function cancel(services: Services, taskId: string, sentAt: number, by?: string): Promise<void> {
  const key = taskKey(taskId, services.store);
  for (const _round of rounds(key)) {
    const stored = await loadTask(services.store, key);
    const record = stored?.record ?? (await cancelledInAdvance(services, taskId, by));
    const isOld = sentAt < (record.restartSentAt ?? 0) || sentAt <= (record.cancelSentAt ?? -1);
    if (stored && isOld) return advance(services, stored);
    const cancelling = record.cancelling ?? (hasEnded(record) ? undefined : cancelledBy(by));
    const saved = await saveTask(services, { ...record, cancelling, cancelSentAt: sentAt }, stored);
    if (saved) return advance(services, saved);
  }
}
