import { isRecord } from '../../is-record.ts';
import type { PlanResult } from '../../planner/types.ts';
import type { Reason } from '../../problem.ts';
import { checkLimits } from '../../request/limits.ts';
import { requestHash } from '../../request/message.ts';
import type { ReceivedRequest } from '../message.ts';
import { costOfAllRuns, hasEnded, MAX_ATTEMPTS, unconfirmedJobs, type TaskRecord } from '../record.ts';
import { finish } from './announce.ts';
import { askedBy, type Context } from './context.ts';
import { hasNothingToRun, REPLACED } from './dependencies.ts';
import { readsObjects } from './inputs.ts';
import { planAroundShortages, pipelineTermsOf, setTerms, termsOf, beginAttempt } from './planning.ts';
import { awaitedIds } from '../../request/types.ts';
import { present } from '../../request/scalars.ts';

export const CANCELLED: Reason = {
  code: 'CANCELLED',
  message: 'The task was cancelled on request.',
  fix: 'Submit it with a higher run to start it again.',
};

export const cancelledBy = (by: string | undefined): TaskRecord['cancelling'] =>
  by ? { ...CANCELLED, message: `The task was cancelled by ${by}.`, by } : CANCELLED;

export function blankRecord(
  taskId: string,
  run: number,
  nonce: string,
  now: number,
  team?: string,
): TaskRecord {
  return {
    taskId,
    ...present({ team }),
    run,
    state: 'submitted',
    requestHash: null,
    nonce,
    createdAt: now,
    terms: {
      labels: team ? { team } : {},
      outputs: {},
      isArray: false,
      isJoin: false,
      queueTimeoutSeconds: 0,
      retry: {},
    },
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

/** Stores the request, and what the rules make of it. A refused request keeps its own labels. */
export async function takeRequest(
  record: TaskRecord,
  { parsed, errors, requestHash: hash, submittedBy }: ReceivedRequest,
  context: Context,
): Promise<PlanResult> {
  record.requestHash = hash;
  if (submittedBy) record.submittedBy = submittedBy;
  if (!parsed) return { ok: false, errors };
  const plan = await planAroundShortages(parsed, record, askedBy(context, record));
  record.request = plan.ok || checkLimits(parsed.sent).length === 0 ? JSON.stringify(parsed.sent) : null;
  setTerms(
    record,
    plan.ok
      ? termsOf(plan)
      : {
          ...record.terms,
          labels: { ...parsed.request.labels, ...record.terms.labels },
          group: parsed.request.group,
          pipeline: pipelineTermsOf(parsed.request),
        },
  );
  return plan;
}

const sentItems = (request: unknown): unknown[] =>
  isRecord(request) && Array.isArray(request.array) ? request.array : [];

/** The items of an array that have succeeded, in this run or in one that it was kept from. */
function successesOf({ request, items, run, earlier }: TaskRecord) {
  if (items.length === 0) return earlier?.successes;
  return sentItems(JSON.parse(request ?? 'null')).flatMap((entry, item) => {
    const { outcome, keptFrom = run } = items[item] ?? {};
    return outcome === 'succeeded' ? { item, hash: requestHash(entry), run: keptFrom } : [];
  });
}

/** A run that a rerun replaces before its first job has nothing to show. */
export function isWorthKeeping(record: TaskRecord): boolean {
  return hasEnded(record) || record.attempts.some(({ endedAt }) => endedAt !== undefined);
}

/** The first record of a run: rejected, blocked, or holding the intent to create a job. */
export async function admit(
  received: ReceivedRequest,
  nonce: string,
  context: Context,
  earlier?: TaskRecord,
): Promise<TaskRecord> {
  const record = blankRecord(received.taskId, received.run, nonce, context.now, context.deployment.team);
  const rerun = received.parsed?.request.rerun;
  if (received.parsed?.request.group) record.sentAt = received.submittedAt ?? received.sentAt;
  if (rerun) record.isRerun = true;
  if (earlier) {
    const { lastSeq, sentSeq, cancelSentAt, turnedAway } = earlier;
    Object.assign(record, { lastSeq, sentSeq, cancelSentAt, turnedAway, restartSentAt: received.sentAt });
    record.unconfirmedJobs = unconfirmedJobs(earlier).slice(-MAX_ATTEMPTS);
    if (!hasEnded(earlier)) record.turn = earlier.turn;
    const runs = (earlier.earlier?.runs ?? 0) + Number(isWorthKeeping(earlier));
    record.earlier = {
      ...earlier.earlier,
      runs,
      costUsd: costOfAllRuns(earlier),
      successes: successesOf(earlier),
    };
  }
  const plan = await takeRequest(record, received, context);
  if (!plan.ok) {
    const [first] = plan.errors;
    const reason = first && { code: first.code, message: first.message, fix: first.fix };
    finish(record, context, 'rejected', { reason, errors: plan.errors });
    return record;
  }

  record.items = Array.from({ length: plan.request.array?.length ?? 1 }, () => ({
    failures: [],
    memoryGrowths: 0,
  }));
  const sent = sentItems(received.parsed?.sent);
  // A member that is an array runs whole, since its files are known from the results of one run.
  const keeps = rerun === 'unfinished' && (!plan.request.pipeline || plan.request.pipeline.items);
  for (const { item, hash, run } of keeps ? (record.earlier?.successes ?? []) : []) {
    const kept = record.items[item];
    if (kept && item < sent.length && requestHash(sent[item]) === hash)
      Object.assign(kept, { outcome: 'succeeded', keptFrom: run });
  }
  delete record.earlier?.successes;
  record.pending = awaitedIds(plan.request);
  if (readsObjects(plan.request) && !hasNothingToRun(record)) record.unseenInputs = {};
  if (received.notes?.length) record.firstNotes = received.notes.map(({ message }) => message);
  if (received.isReplaced) {
    record.cancelling = REPLACED;
    finish(record, context, 'cancelled', { reason: REPLACED });
  } else if ((earlier?.cancelSentAt ?? 0) > received.sentAt) {
    finish(record, context, 'cancelled', { reason: CANCELLED });
  } else if (record.pending.length > 0 || hasNothingToRun(record) || record.unseenInputs) {
    record.state = 'blocked';
  } else {
    beginAttempt(record, plan, context);
  }
  return record;
}
