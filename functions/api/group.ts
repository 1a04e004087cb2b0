import pMap from 'p-map';
import { z } from 'zod';
import { taskKey } from '../job/job-id.ts';
import {
  type FailedItem,
  isTerminal,
  reasonSchema,
  stateSchema,
  variablesSchema,
} from '../lifecycle/events.ts';
import type { Entry } from '../lifecycle/ledger/entries.ts';
import { entriesOfGroup } from '../lifecycle/ledger/read.ts';
import { listSummaries } from '../lifecycle/listing.ts';
import { poolStatusSchema, readGroupLimits } from '../lifecycle/pools/status.ts';
import { loadTask } from '../lifecycle/storage.ts';
import { cameAfterFailure, isOwnFailure, type TaskSummary } from '../lifecycle/summary.ts';
import type { Reason } from '../problem.ts';
import { parseRequest } from '../request/parse.ts';
import { awaitedIds } from '../request/types.ts';
import { wholeTasks } from './list.ts';
import { logsCommand } from './logs.ts';
import type { Earlier } from './pipelines/earlier.ts';
import { listMembers } from './pipelines/history.ts';
import { type Counted, Standing } from './pipelines/standing.ts';
import type { Session } from './session.ts';
import { checkGroup } from './submit.ts';
import { failedItems } from './task.ts';
import { Costs, Totals, totalsSchema, Waits, waitSchema } from './totals.ts';
import { groupStateSchema, incomplete, stateOfGroup, whyEnded } from './verdict.ts';

const stepSchema = totalsSchema.extend({
  name: z.string().nullable().describe("The tasks' label `step`. Null for those without one."),
  after: z.array(z.string()).describe('The steps that this one waits for.'),
});

const failureSchema = z.object({
  id: z.string(),
  item: z.number().optional().describe("The place in the task's array."),
  state: stateSchema,
  labels: variablesSchema,
  reason: reasonSchema,
  logs: z.string().optional().describe('The command that prints its log. Absent if it never ran.'),
});
export type GroupFailure = z.infer<typeof failureSchema>;

export const groupSchema = totalsSchema.extend({
  name: z.string(),
  kind: z
    .enum(['pipeline', 'sheet', 'dsub'])
    .optional()
    .describe('Absent for tasks that only share its name.'),
  run: z.number().describe('The highest of its tasks.'),
  state: groupStateSchema,
  ended: z.boolean().describe('Also true of an incomplete group in which nothing has happened for a while.'),
  reason: reasonSchema.optional().describe('Why it is incomplete, or ended without success.'),
  unpublished: z.number().describe('How many members did not arrive. They are in no other count.'),
  steps: z.array(stepSchema).describe('Each comes after those that it waits for.'),
  limits: poolStatusSchema.optional().describe("The group's own limits, and their use."),
  waits: z.array(waitSchema),
  failures: z
    .array(failureSchema)
    .describe('The first 1,000. Those that only came after a failure are last.'),
  moreFailures: z.number(),
  unreadable: z.number().describe('How many tasks are left out, since only a newer release can read them.'),
});
export type GroupSummary = z.infer<typeof groupSchema>;
type StepSummary = z.infer<typeof stepSchema>;

const MAX_FAILURES = 1000;
/** In multiples of `recheckMs`: a submission that has added nothing for this long was interrupted. */
const QUIET = 4;

/** What is kept of each task, to find the order of the steps. A join has no step. */
type Known = { step: string | null; isJoin: boolean };

/** The steps that a task waits for, seen through the group's joins. */
async function stepsBefore(session: Session, id: string, members: Map<string, Known>): Promise<Set<string>> {
  const steps = new Set<string>();
  const toRead = new Set([id]);
  for (const next of toRead) {
    const sent: unknown = JSON.parse((await session.read(next))?.request ?? '{}');
    for (const other of awaitedIds(parseRequest(sent).request)) {
      const member = members.get(other);
      if (member?.isJoin) toRead.add(other);
      else if (member?.step) steps.add(member.step);
    }
  }
  return steps;
}

function inOrder(steps: StepSummary[]): StepSummary[] {
  const byName = new Map(steps.map((step) => [step.name, step]));
  const ordered: StepSummary[] = [];
  function visit(name: string | null): void {
    const step = byName.get(name);
    if (!step) return;
    byName.delete(name);
    step.after.forEach(visit);
    ordered.push(step);
  }
  for (const { name } of steps) visit(name);
  return ordered;
}

const hasOwnItems = ({ items, startedAt, members }: Counted) =>
  items !== undefined &&
  (startedAt !== undefined || members?.some(({ failure }) => cameAfterFailure(failure ?? {})));

/** An array's failed items are in its members or its whole record. Everything else is in the summary. */
async function failuresIn(session: Session, task: Counted): Promise<GroupFailure[]> {
  const { id, state, labels, reason, startedAt, members } = task;
  const logs = (why: Reason, item?: number) =>
    startedAt === undefined || cameAfterFailure({ reason: why }) ? undefined : logsCommand(id, item);
  if (!hasOwnItems(task)) return reason ? [{ id, state, labels, reason, logs: logs(reason) }] : [];
  const own: FailedItem[] =
    members?.flatMap(({ item: index = 0, failure }) => (failure ? { index, ...failure } : [])) ?? [];
  for await (const { events } of wholeTasks(session, members ? [] : [task], {}))
    own.push(...failedItems(events.at(-1) ?? {}));
  return own
    .sort((a, b) => a.index - b.index)
    .map(({ index: item, labels: ofItem, reason: why }) => {
      return { id, item, state, labels: { ...labels, ...ofItem }, reason: why, logs: logs(why, item) };
    });
}

async function failuresOf(
  session: Session,
  failed: Counted[],
): Promise<Pick<GroupSummary, 'failures' | 'moreFailures'>> {
  const [own, skipped]: [GroupFailure[], GroupFailure[]] = [[], []];
  let total = 0;
  for (const task of failed) {
    total += hasOwnItems(task) && task.items ? task.items.total - task.items.succeeded : 1;
    if (own.length + (cameAfterFailure(task) ? skipped.length : 0) >= MAX_FAILURES) continue;
    for (const failure of await failuresIn(session, task))
      (cameAfterFailure(failure) ? skipped : own).push(failure);
  }
  const failures = [...own, ...skipped].slice(0, MAX_FAILURES);
  return { failures, moreFailures: Math.max(total - failures.length, 0) };
}

/** Sums up tasks as they come, newest first. */
class Tally {
  readonly whole = new Totals();
  readonly waits = new Waits();
  readonly steps = new Map<string | null, { totals: Totals; first?: string }>();
  readonly known = new Map<string, Known>();
  readonly failed: Counted[] = [];
  /** Those of joins, and of dropped tasks that run on, keep the group open too. */
  readonly states = new Set<string>();
  readonly costs = new Costs();
  lastRecordedAt = 0;
  run = 1;
  /** The task that was submitted last. */
  newest?: string;

  add(task: TaskSummary, standing?: Standing): void {
    const { id, state, labels, isJoin = false } = task;
    const counted = standing ? standing.take(task) : { ...task, step: labels.step ?? null };
    const step = counted ? counted.step : (labels.step ?? null);
    this.known.set(id, { step, isJoin });
    this.costs.add(task);
    this.lastRecordedAt = Math.max(this.lastRecordedAt, task.createdAt);
    this.run = Math.max(this.run, task.run);
    if (counted && !isJoin) return this.count(counted);
    // A join fails with its tasks, unless it has a mistake of its own.
    const hasMistake = isJoin && isOwnFailure(task);
    const counts = standing ? !isTerminal(state) || (hasMistake && id === standing.head?.id) : true;
    if (counts) this.states.add(state);
    if (counts && hasMistake) this.failed.push({ ...task, step });
  }

  count(task: Counted): void {
    const { id, state, step, members = [] } = task;
    for (const member of members) this.known.set(member.id, { step, isJoin: false });
    this.known.set(id, { step, isJoin: false });
    this.newest ??= id;
    this.states.add(state);
    this.whole.add(task);
    this.waits.add(task);
    if (state === 'rejected' || state === 'failed') this.failed.push(task);
    const totals = this.steps.get(step)?.totals ?? new Totals();
    // The step that began first ends up last.
    this.steps.delete(step);
    this.steps.set(step, { totals: totals.add(task), first: id });
  }

  async addCosts(entries: AsyncIterable<Entry>, now: number): Promise<void> {
    for await (const { id, usd, step: label } of this.costs.with(entries, now)) {
      const step = this.steps.get(this.known.get(id)?.step ?? label ?? null);
      for (const totals of [this.whole, step?.totals]) totals?.addCost(id, usd);
    }
  }
}

export interface Judged {
  summary: GroupSummary;
  /** The members of the pipeline whose id is the group's name, if there is one. */
  standing?: Standing;
}

async function readStanding({ store }: Session, id: string): Promise<Standing> {
  const members = [];
  for await (const member of listMembers(store, id, false)) members.push(member);
  return new Standing(id, members);
}

/** The store keeps limits that a later submission has removed, so they are shown only while they hold. */
async function limitsOf({ store, clock }: Session, name: string, newest?: string) {
  const limits = await readGroupLimits(store, name, clock.now());
  if (!limits || newest === undefined || limits.waiting > 0) return limits;
  const group = (await loadTask(store, taskKey(newest, store)))?.record.terms.group;
  if (group?.name !== name) return limits;
  const { parallelism: maxVms, maxCostUsd } = group;
  return (maxVms ?? maxCostUsd) === undefined ? undefined : { ...limits, maxVms, maxCostUsd };
}

/**
 * Undefined if no task is in the group. Of a pipeline, only the present members count, though all its tasks cost.
 * Joins run nothing, and are not counted.
 */
export async function judgeGroup(
  session: Session,
  name: string,
  earlier?: Earlier,
): Promise<Judged | undefined> {
  const own = earlier ? new Standing(name, [...earlier.members.values()]) : await readStanding(session, name);
  const standings = new Map(own.head || earlier ? [[name, own]] : []);
  const tally = new Tally();
  let unreadable = 0;
  const options = { pageSize: 500, onUnreadable: () => unreadable++ };
  for await (const task of earlier?.tasks ?? listSummaries(session.store, { group: name }, options)) {
    const { pipeline } = task;
    // Several sheets may share a group.
    if (pipeline && !standings.has(pipeline)) standings.set(pipeline, await readStanding(session, pipeline));
    tally.add(
      task,
      [...standings.values()].find((standing) => standing.owns(task)),
    );
  }
  if (tally.known.size + standings.size + unreadable === 0) return undefined;
  for (const standing of standings.values()) for (const task of standing.forgotten()) tally.count(task);
  await tally.addCosts(entriesOfGroup(session.store, name, session.store.team), session.clock.now());

  // A pipeline's tasks of one step wait for the same steps, so one of each is read.
  const steps = await pMap(
    [...tally.steps].reverse(),
    async ([step, { totals, first }]): Promise<StepSummary> => {
      const before =
        step === null || first === undefined ? [] : [...(await stepsBefore(session, first, tally.known))];
      return { name: step, after: before.filter((other) => other !== step), ...totals.result() };
    },
    { concurrency: 16 },
  );
  const now = session.clock.now();
  const limits = await limitsOf(session, name, tally.newest);
  const totals = tally.whole.result();
  const recorded = stateOfGroup([...tally.states], tally.failed, unreadable);
  const unpublished = [...standings.values()].reduce((sum, standing) => sum + standing.unpublished.length, 0);
  const open = [...standings.values()].find(
    (standing) => standing.head?.state === 'unpublished' || standing.unpublished.length > 0,
  );
  const isQuiet = now - Math.max(tally.lastRecordedAt, open?.head?.sentAt ?? 0) >= QUIET * session.recheckMs;
  const summary: GroupSummary = {
    name,
    kind: own.head?.submission?.kind,
    run: tally.run,
    state: open ? 'incomplete' : recorded,
    ended: recorded !== 'running' && (!open || isQuiet),
    reason: open
      ? incomplete(unpublished, open.head?.submission?.command)
      : whyEnded(recorded, tally.failed, limits),
    unpublished,
    ...totals,
    steps: inOrder(steps),
    // A group has one cost, which its steps add up to.
    limits: limits && { ...limits, spentUsd: totals.costUsd },
    waits: tally.waits.result(),
    ...(await failuresOf(session, tally.failed.reverse())),
    unreadable,
  };
  return { summary, standing: standings.get(name) };
}

/** A group's tasks, summed up by step and state. */
export async function getGroup(session: Session, name: string): Promise<GroupSummary | undefined> {
  return (await judgeGroup(session, checkGroup(name)))?.summary;
}
