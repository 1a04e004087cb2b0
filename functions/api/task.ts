import { z } from 'zod';
import type { Deployment } from '../deployment.ts';
import { isRecord } from '../is-record.ts';
import { taskKey } from '../job/job-id.ts';
import { usageSchema } from '../job/usage.ts';
import {
  jobSchema,
  reasonSchema,
  senderSchema,
  stateSchema,
  statusEventSchema,
  variablesSchema,
  type FailedItem,
  type StatusEvent,
} from '../lifecycle/events.ts';
import { describeJob, wholeEvent } from '../lifecycle/describe.ts';
import {
  hasEnded,
  totalCost,
  type TaskRecord,
  costOfAllRuns,
  type History,
  sizeSchema,
} from '../lifecycle/record.ts';
import { readEarlierRuns } from '../lifecycle/runs.ts';
import { loadTask } from '../lifecycle/storage.ts';
import { combinedUsage } from '../lifecycle/usage.ts';
import type { Store } from '../ports.ts';

const text = z.string();

const attemptSchema = jobSchema.extend({
  jobUid: text.optional().describe("Batch's own id for the job. Absent until the job has been seen."),
  items: z
    .array(z.number())
    .optional()
    .describe("The array items it ran, in the order of Batch's task index."),
  startedAt: text.optional(),
  endedAt: text.optional(),
  reason: reasonSchema.optional(),
  exitCode: z.number().optional(),
  exitCodes: z
    .array(z.number().nullable())
    .optional()
    .describe("Each container's. Null for one that did not run."),
  claimed: sizeSchema.optional().describe('What each item claimed of its VM.'),
  usage: usageSchema
    .optional()
    .describe("Of an array, the highest of its items' peaks, and the sum of their times."),
  costUsd: z.number().nullable(),
});
export type AttemptSummary = z.infer<typeof attemptSchema>;

const earlierRunSchema = z.object({
  run: z.number(),
  state: stateSchema,
  createdAt: text,
  endedAt: text.optional(),
  reason: reasonSchema.optional(),
  items: statusEventSchema.shape.items,
  attempts: z.array(attemptSchema),
  costUsd: z.number().nullable(),
});
export type EarlierRun = z.infer<typeof earlierRunSchema>;

/** A task's current run, as people and programs see it. */
export const taskSchema = z.object({
  id: text,
  ...senderSchema.shape,
  cancelledBy: text.optional(),
  run: z.number(),
  state: stateSchema,
  ended: z.boolean(),
  labels: variablesSchema,
  group: text.optional(),
  createdAt: text,
  endedAt: text.optional(),
  request: text
    .nullable()
    .describe('The JSON as sent. Null if it has not come, or was unreadable or too large.'),
  requestHash: text.nullable(),
  turnedAway: z.array(text).optional().describe('The latest messages that asked for a higher run too early.'),
  turnedAwayFor: reasonSchema.optional().describe('Why the last of them was refused, if for another cause.'),
  waitsFor: z.array(text).describe('The ids in `after` that are not known to have succeeded.'),
  attempts: z.array(attemptSchema),
  costUsd: z.number().nullable(),
  totalCostUsd: z.number().nullable().describe('The cost of this run and of all earlier ones.'),
  succeededItems: z
    .array(z.number())
    .optional()
    .describe("An array's items that have succeeded, or were kept."),
  usage: usageSchema.optional(),
  itemUsage: z
    .array(usageSchema.nullable())
    .optional()
    .describe("For each of an array's items, where any was measured."),
  events: z.array(statusEventSchema),
  earlierRuns: z.array(earlierRunSchema).optional().describe('Oldest first. A listing leaves them out.'),
});
export type Task = z.infer<typeof taskSchema>;

export const iso = (time: number | undefined) =>
  time === undefined ? undefined : new Date(time).toISOString();

function attemptsOf(record: History, deployment: Deployment): AttemptSummary[] {
  return record.attempts.map((attempt) => ({
    ...describeJob(attempt, deployment),
    jobUid: attempt.uid,
    items: record.terms.isArray ? attempt.items : undefined,
    startedAt: iso(attempt.startedAt),
    endedAt: iso(attempt.endedAt),
    reason: attempt.reason,
    exitCode: attempt.exitCode,
    exitCodes: attempt.exitCodes,
    claimed: attempt.claimed,
    usage: attempt.usage,
    costUsd: attempt.costUsd,
  }));
}

function toEarlierRun(record: History, deployment: Deployment): EarlierRun {
  const { run, state, createdAt, endedAt } = record;
  const { reason, items } = record.events.at(-1) ?? {};
  return {
    run,
    state,
    createdAt: new Date(createdAt).toISOString(),
    endedAt: iso(endedAt),
    reason,
    items,
    attempts: attemptsOf(record, deployment),
    costUsd: totalCost(record),
  };
}

export function toTask(record: TaskRecord, deployment: Deployment): Task {
  const usage = combinedUsage(record.items.map((item) => item.usage));
  return {
    id: record.taskId,
    team: record.team,
    submittedBy: record.submittedBy,
    cancelledBy: record.cancelling?.by,
    run: record.run,
    state: record.state,
    ended: hasEnded(record),
    labels: record.terms.labels,
    group: record.terms.group?.name,
    createdAt: new Date(record.createdAt).toISOString(),
    endedAt: iso(record.endedAt),
    request: record.request,
    requestHash: record.requestHash,
    turnedAway: record.turnedAway,
    turnedAwayFor: record.turnedAwayFor,
    waitsFor: record.pending,
    attempts: attemptsOf(record, deployment),
    costUsd: totalCost(record),
    totalCostUsd: costOfAllRuns(record),
    succeededItems: record.terms.isArray
      ? record.items.flatMap(({ outcome }, index) => (outcome === 'succeeded' ? index : []))
      : undefined,
    usage,
    itemUsage: usage && record.terms.isArray ? record.items.map((item) => item.usage ?? null) : undefined,
    events: record.events.map((event) => wholeEvent(record, event)),
  };
}

/** The request as it was sent. Empty if there is none, or it is no object. */
export function storedRequest(task: Task | undefined): Record<string, unknown> {
  const request: unknown = JSON.parse(task?.request ?? 'null');
  return isRecord(request) ? request : {};
}

export interface TaskSource {
  store: Store;
  deployment: Deployment;
}

export async function readTask({ store, deployment }: TaskSource, id: string): Promise<Task | undefined> {
  const stored = await loadTask(store, taskKey(id, store));
  return stored && toTask(stored.record, deployment);
}

/** Like `readTask`, with the runs that restarts replaced. Each of those costs one more read. */
export async function readTaskWithRuns(
  { store, deployment }: TaskSource,
  id: string,
): Promise<Task | undefined> {
  const stored = await loadTask(store, taskKey(id, store));
  if (!stored) return undefined;
  const task = toTask(stored.record, deployment);
  const runs = await readEarlierRuns(store, stored);
  return runs.length > 0 ? { ...task, earlierRuns: runs.map((run) => toEarlierRun(run, deployment)) } : task;
}

/** A terminal event's failed items. One that was cut short, as by a failed dependency, gets the task's own reason. */
export function failedItems({ items, reason }: Pick<StatusEvent, 'items' | 'reason'>): FailedItem[] {
  return (items?.failures ?? []).map((item) =>
    reason && item.reason.code === 'NOT_FINISHED' ? { ...item, reason } : item,
  );
}
