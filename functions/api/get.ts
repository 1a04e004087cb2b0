import { z } from 'zod';
import { earlierMembersOf } from '../lifecycle/formats.ts';
import { reasonSchema, stateSchema, type StatusEvent, variablesSchema } from '../lifecycle/events.ts';
import type { StoredMember } from '../lifecycle/members/member.ts';
import { type Judged, groupSchema, judgeGroup } from './group.ts';
import { earlierSheet } from './pipelines/earlier.ts';
import type { Session } from './session.ts';
import { checkId } from './submit.ts';
import { readTaskWithRuns, type Task, taskSchema } from './task.ts';
import { whatIs } from './named.ts';

const count = z.number();

const failedRowSchema = z.object({
  row: count.optional().describe('From 1, counting only the rows of data.'),
  part: z.string().describe('The task that ran the row.'),
  item: count.describe("The row's place in that task's array."),
  labels: variablesSchema,
  exitCode: count.optional(),
  reason: reasonSchema,
});
export type FailedRow = z.infer<typeof failedRowSchema>;

const sheetSummarySchema = z.object({
  rows: z
    .object({ total: count, succeeded: count, failed: count, unfinished: count })
    .describe('A row that fails is unfinished until its part has ended.'),
  parts: z
    .partialRecord(z.enum([...stateSchema.options, 'unpublished']), count)
    .describe('How many are in each state.'),
  costUsd: count.describe("Of all the parts' runs."),
  unpricedTasks: count.describe('Parts with a VM of unknown price, which the cost leaves out.'),
  failures: z.array(failedRowSchema),
});
export type SheetSummary = z.infer<typeof sheetSummarySchema>;

export const taskDetailSchema = taskSchema.extend({
  state: z.enum([...stateSchema.options, 'incomplete']),
  whole: groupSchema.optional().describe('Where the id is that of a pipeline, a sheet or a dsub job.'),
  sheet: sheetSummarySchema.optional(),
  row: z
    .object({ id: z.string(), item: count, reason: reasonSchema.optional() })
    .optional()
    .describe(
      "Where the id is that of a row in an array. Once the row has ended, `state` and `ended` are its own, and all else the array's.",
    ),
});
export type TaskDetail = z.infer<typeof taskDetailSchema>;

function sheetOf({ summary, standing }: Judged): SheetSummary {
  const { members = [], unpublished = [] } = standing ?? {};
  const failures = members.flatMap(({ row, task: part, item = 0, failure }) =>
    failure ? { row, part, item, ...failure } : [],
  );
  const [total, succeeded] = [members.length, members.filter(({ state }) => state === 'succeeded').length];
  const missing = new Set(unpublished.map(({ task }) => task)).size;
  return {
    rows: { total, succeeded, failed: failures.length, unfinished: total - succeeded - failures.length },
    parts: { ...summary.states, ...(missing > 0 && { unpublished: missing }) },
    costUsd: summary.costUsd,
    unpricedTasks: summary.unpricedTasks,
    failures: failures.sort((a, b) => (a.row ?? 0) - (b.row ?? 0)),
  };
}

/** The head's record tells the whole's end, unless it is gone or the members have moved on since. */
function withWhole(id: string, head: Task | undefined, judged: Judged, now: number): TaskDetail {
  const { summary: whole, standing } = judged;
  const { state, ended, createdAt = new Date(now).toISOString(), endedAt } = whole;
  const isSheet = standing && (standing.head?.submission?.kind ?? 'sheet') === 'sheet';
  const blank = {
    id,
    run: standing?.head?.since ?? 1,
    labels: {},
    group: id,
    createdAt,
    request: null,
    requestHash: null,
  };
  const task = head ?? { ...blank, waitsFor: [], attempts: [], costUsd: 0, totalCostUsd: 0, events: [] };
  const isAsRecorded =
    head && (state === 'running' ? !head.ended : head.state === 'rejected' && state === 'failed');
  return {
    ...(isAsRecorded ? head : { ...task, state, ended, endedAt }),
    // The head runs nothing, and stands for all that did.
    costUsd: whole.costUsd,
    totalCostUsd: whole.costUsd,
    whole,
    ...(isSheet && { sheet: sheetOf(judged) }),
  };
}

function withRow(part: Task, { id, item = 0, state, failure }: StoredMember): TaskDetail {
  const hasEnded = state !== 'underWay' && state !== 'unpublished';
  return { ...part, ...(hasEnded && { state, ended: true }), row: { id, item, reason: failure?.reason } };
}

/** A task's current run and its earlier ones, or the whole that the id names. Undefined if the id is unknown. */
export async function getTask(session: Session, given: string): Promise<TaskDetail | undefined> {
  const id = checkId(given);
  const named = await whatIs(session, id);
  const task = await readTaskWithRuns(session, named.id ?? id);
  if (task && named.member) return withRow(task, named.member);
  const earlier =
    task &&
    earlierMembersOf(task).some((each) => /\/(part|join)-\d+$/.test(each)) &&
    (await earlierSheet(session.store, id));
  const judged =
    earlier && earlier.parts > 0
      ? await judgeGroup(session, id, earlier)
      : named.group && (await judgeGroup(session, id));
  return judged ? withWhole(id, task, judged, session.clock.now()) : task;
}

/** The terminal event of a whole that has ended, or was left incomplete. */
export function lastEventOf({ id, run, state, labels, events, whole, endedAt }: TaskDetail): StatusEvent {
  const last = events.at(-1);
  if (last?.state === state) return last;
  const time = endedAt ?? new Date().toISOString();
  const ended = state === 'incomplete' ? 'failed' : state;
  return {
    version: 1,
    taskId: id,
    run,
    seq: (last?.seq ?? 0) + 1,
    state: ended,
    time,
    labels,
    group: id,
    reason: whole?.reason,
  };
}
