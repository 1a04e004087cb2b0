import type { Handover } from '../../job/manifest.ts';
import type { Reason } from '../../problem.ts';
import { MAX_AFTER } from '../../request/schema.ts';
import { listed, unique } from '../../words.ts';
import { isTerminal, type TaskState } from '../events.ts';
import { queueDeadline, type TaskRecord } from '../record.ts';
import { MINUTE } from '../schedule.ts';
import { announce, finish } from './announce.ts';
import type { Context } from './context.ts';
import { PLANNER_FAILED, beginAttempt, replan, storedRequest, whyRefused } from './planning.ts';
import { whyFailed } from './retrying.ts';

export interface Dependency {
  id: string;
  /** Absent if no such task was published. `after` is what a pipeline's join stands for. */
  found?: { state: TaskState; run: number; endedAt?: number; pending: string[]; after?: string[] };
}

export interface DependencyReport {
  /** Those that were read, which may be only some. */
  dependencies: Dependency[];
  /** A ring of ids, from this task back to it. */
  cycle?: string[];
  /** For a member: whether all were read, and whether a later submission has replaced it. */
  isWhole?: boolean;
  isReplaced?: boolean;
  /** For a member that may start: what it is to read, and an input with `from` that has no file. */
  handover?: Handover;
  empty?: string;
  /** For a part that may start: the same of each item, which is judged by itself. */
  items?: DependencyReport[];
}

/** A restarted pipeline's messages come in any order: this is how long a dependency's restart may lag. */
const RESTART_LAG = 2 * MINUTE;

function quote(ids: string[], joint = ', '): string {
  const shown = ids.slice(0, 5).map((id) => JSON.stringify(id));
  return shown.join(joint) + (ids.length > shown.length ? ` and ${ids.length - shown.length} more` : '');
}

export const REPLACED: Reason = {
  code: 'REPLACED',
  message: 'A later submission has given its work to another task, or dropped it.',
  fix: 'Submit the pipeline or the sheet again: it runs what is left to do.',
};

function obstacle(record: TaskRecord, report: DependencyReport, context: Context): Reason | undefined {
  const { dependencies, cycle, empty } = report;
  const failed = failedBefore(record, report, context);
  if (failed.length > 0) {
    return {
      code: 'DEPENDENCY_FAILED',
      message: `It comes after ${quote(failed)}, which did not succeed.`,
      fix: 'Mend what failed. Then submit a pipeline or a sheet again; other tasks each need a higher run.',
    };
  }
  if (empty !== undefined) {
    return {
      code: dependencies.every(hasSucceeded) ? 'MISSING_INPUT' : 'DEPENDENCY_FAILED',
      message: `No task that succeeded wrote a file for the input ${empty}.`,
      fix: 'Mend the step that its `from` names, and submit the pipeline again.',
    };
  }
  if (cycle) {
    return {
      code: 'DEPENDENCY_CYCLE',
      message: `These tasks wait for one another: ${quote(cycle, ' after ')}.`,
      fix: 'Take one of them out of `after`, and submit them with a higher run.',
    };
  }
  const missing = dependencies.filter(({ found }) => !found).map(({ id }) => id);
  if (missing.length === 0 || context.now < queueDeadline(record, record.createdAt)) return undefined;
  return {
    code: 'DEPENDENCY_MISSING',
    message: `It comes after ${quote(missing)}, which nobody published within the queueTimeout.`,
    fix: 'Check the ids in `after`, or raise queueTimeout, and submit the task with a higher run.',
  };
}

export const isOpen = ({ found }: Dependency): boolean => !found || !isTerminal(found.state);
const hasSucceeded = ({ found }: Dependency) => found?.state === 'succeeded';
const idsOf = (dependencies: Dependency[]) => dependencies.map(({ id }) => id);

/** A wake-up drops only the front of the list, so a thousand dependencies that end at once seldom write. */
function stillPending({ pending, terms }: TaskRecord, { dependencies, isWhole }: DependencyReport): string[] {
  if (terms.pipeline?.followsMembers) {
    const open = idsOf(dependencies.filter(isOpen));
    return isWhole ? open.slice(-MAX_AFTER) : pending.slice(0, pending.indexOf(open[0] ?? '') + 1);
  }
  const succeeded = new Set(idsOf(dependencies.filter(hasSucceeded)));
  const open = pending.filter((id) => !succeeded.has(id));
  // A whole reading drops every success, whose record may expire before the others end.
  return dependencies.length === pending.length || open[0] === undefined
    ? open
    : pending.slice(pending.indexOf(open[0]));
}

/** A member is judged only once all before it have ended, and may do without some. */
function failedBefore(
  record: TaskRecord,
  { dependencies, isWhole }: DependencyReport,
  context: Context,
): string[] {
  const failed = dependencies.filter((each) => !isOpen(each) && !hasSucceeded(each));
  if (!record.terms.pipeline?.followsMembers) {
    const lagIsOver =
      record.isRerun || context.now - record.createdAt >= RESTART_LAG / context.deployment.speedUp;
    const mayRestart = ({ found }: Dependency) =>
      found && found.run < record.run && (found.endedAt ?? 0) <= record.createdAt;
    return idsOf(failed.filter((each) => lagIsOver || !mayRestart(each)));
  }
  if (!isWhole || dependencies.some(isOpen)) return [];
  const goesOn = storedRequest(record).request.pipeline?.allowFailures && dependencies.some(hasSucceeded);
  return goesOn ? [] : idsOf(failed);
}

/** Fails the items that cannot run, and gives the reports of the others. */
function startItems(record: TaskRecord, reports: DependencyReport[], context: Context): DependencyReport[] {
  return reports.filter((report, index) => {
    const item = record.items[index];
    if (!item || item.outcome) return false;
    const reason = report.isReplaced ? REPLACED : obstacle(record, report, context);
    Object.assign(item, reason ? { outcome: 'failed', reason } : { handover: report.handover });
    return !reason;
  });
}

export async function afterDependencies(
  record: TaskRecord,
  report: DependencyReport,
  context: Context,
): Promise<void> {
  const cancelling = record.cancelling ?? (report.isReplaced ? REPLACED : undefined);
  if (cancelling) return finish(record, context, 'cancelled', { reason: cancelling });
  const reason = report.items ? undefined : obstacle(record, report, context);
  if (reason) return finish(record, context, 'failed', { reason });

  const { dependencies, handover } = report;
  record.pending = stillPending(record, report);
  if (record.pending.length > 0) {
    if (record.events.length > 0) return;
    const missing = record.terms.pipeline?.followsMembers
      ? []
      : idsOf(dependencies.filter(({ found }) => !found));
    const message = `It comes after ${quote(record.pending)}.`;
    const fix =
      missing.length > 0
        ? `No task ${quote(missing)} has arrived yet. If that is a slip in \`after\`, cancel this task and submit it again with a higher run.`
        : 'None is needed: it starts when they have succeeded.';
    return announce(record, context, 'blocked', { reason: { code: 'AFTER', message, fix } });
  }
  if (hasNothingToRun(record)) return finish(record, context, 'succeeded');
  const starting = report.items ? startItems(record, report.items, context) : [report];
  if (starting.length === 0) return finish(record, context, 'failed', whyFailed(record));
  const others = unique(
    starting.flatMap((own) => idsOf(own.dependencies.filter((each) => !hasSucceeded(each)))),
  );
  const note = `It runs without ${listed(
    others.map((id) => JSON.stringify(id)),
    'and',
    50,
  )}, which did not succeed.`;
  if (others.length > 0) record.firstNotes = unique([...(record.firstNotes ?? []), note]);
  record.handover = handover;
  if (!record.unseenInputs) await startOrHold(record, context);
}

/** A join runs nothing, and neither does a rerun that kept every item. */
export function hasNothingToRun({ terms, items }: TaskRecord): boolean {
  return terms.isJoin || items.every(({ outcome }) => outcome === 'succeeded');
}

/** Plans a task that has waited. If the rules now refuse it, that may be a mistake, so it waits for a rollback. */
export async function startOrHold(record: TaskRecord, context: Context): Promise<void> {
  const plan = await replan(record, context);
  const wasRefused = record.state === 'blocked' && record.events.at(-1)?.reason?.code === 'NO_PLAN';
  if (plan.ok) {
    if (wasRefused) record.queuedSince = undefined;
    return beginAttempt(record, plan, context);
  }
  const reason = whyRefused(plan);
  record.job = null;
  record.queuedSince ??= context.now;
  const deadline = queueDeadline(record, record.queuedSince);
  if (reason.code === PLANNER_FAILED || context.now >= deadline)
    return finish(record, context, 'failed', { reason });
  const fix = `It starts if the rules allow it again by ${new Date(deadline).toISOString()}. Otherwise: ${reason.fix}`;
  if (!wasRefused) announce(record, context, 'blocked', { reason: { ...reason, fix } });
}
