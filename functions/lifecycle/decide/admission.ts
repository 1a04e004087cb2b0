import type { Plan } from '../../planner/types.ts';
import type { Note, Problem, Reason } from '../../problem.ts';
import { checkLimits } from '../../request/limits.ts';
import { parseRequest } from '../../request/parse.ts';
import { isJoin } from '../../request/types.ts';
import { MAX_ATTEMPTS, unconfirmedJobs, type TaskRecord, type Terms } from '../record.ts';
import { finish } from './announce.ts';
import type { Context } from './context.ts';
import { beginAttempt, planCourse } from './planning.ts';

/** A request as it arrived; or, with `errors`, a message that is none. */
export interface Arrival {
  taskId: string;
  run: number;
  requestHash: string;
  /** When it was published. */
  sentAt: number;
  messageId?: string;
  value?: unknown;
  errors?: Problem[];
  /** What was changed in making the request; told with the plan's own notes. */
  notes?: Note[];
}

export const CANCELLED: Reason = {
  code: 'CANCELLED',
  message: 'The task was cancelled on request.',
  fix: 'Submit it with a higher run to start it again.',
};

export function blankRecord(taskId: string, run: number, nonce: string, now: number): TaskRecord {
  return {
    taskId,
    run,
    state: 'submitted',
    requestHash: null,
    nonce,
    createdAt: now,
    terms: { labels: {}, outputs: {}, isArray: false, isJoin: false, queueTimeoutSeconds: 0, retry: {} },
    pending: [],
    items: [],
    attempts: [],
    adjust: {},
    avoid: [],
    events: [],
    lastSeq: 0,
    sentSeq: 0,
    dependantsWoken: false,
    request: null,
    job: null,
  };
}

export function requestText({ value }: Arrival): string | null {
  return value === undefined || checkLimits(value).length > 0 ? null : JSON.stringify(value);
}

function termsOf({ request }: Plan): Terms {
  const { labels, outputs, queueTimeoutSeconds = 0, maxCostUsd, retry } = request;
  const isArray = request.array !== undefined;
  return { labels, outputs, isArray, isJoin: isJoin(request), queueTimeoutSeconds, maxCostUsd, retry };
}

function reject(record: TaskRecord, errors: Problem[], context: Context): TaskRecord {
  const reason = errors[0] && { code: errors[0].code, message: errors[0].message, fix: errors[0].fix };
  finish(record, context, 'rejected', { reason, errors });
  return record;
}

/** The first record of a run: rejected, blocked, or holding the intent to create a job. */
export async function admit(
  arrival: Arrival,
  nonce: string,
  context: Context,
  earlier?: TaskRecord,
): Promise<TaskRecord> {
  const record = blankRecord(arrival.taskId, arrival.run, nonce, context.now);
  record.requestHash = arrival.requestHash;
  if (earlier) {
    const { lastSeq, sentSeq, cancelSentAt, turnedAway } = earlier;
    Object.assign(record, { lastSeq, sentSeq, cancelSentAt, turnedAway, restartSentAt: arrival.sentAt });
    record.strays = unconfirmedJobs(earlier).slice(-MAX_ATTEMPTS);
  }
  if (arrival.errors) return reject(record, arrival.errors, context);
  const plan = await planCourse(arrival.value, record, context);
  // What was planned is within the limits.
  record.request = plan.ok ? JSON.stringify(arrival.value) : requestText(arrival);
  if (!plan.ok) {
    record.terms.labels = parseRequest(arrival.value).request.labels;
    return reject(record, plan.errors, context);
  }

  record.terms = termsOf(plan);
  record.items = Array.from({ length: plan.request.array?.length ?? 1 }, () => ({
    failures: [],
    memoryGrowths: 0,
  }));
  record.pending = [...new Set(plan.request.after)];
  if ((earlier?.cancelSentAt ?? 0) > arrival.sentAt) {
    finish(record, context, 'cancelled', { reason: CANCELLED });
  } else if (record.pending.length > 0 || record.terms.isJoin) {
    record.state = 'blocked';
  } else {
    beginAttempt(record, { ...plan, notes: [...(arrival.notes ?? []), ...plan.notes] }, context);
  }
  return record;
}
