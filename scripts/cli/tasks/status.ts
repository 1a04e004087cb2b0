import { getTask, type TaskDetail } from '../../../functions/api/get.ts';
import { getGroup } from '../../../functions/api/group.ts';
import type { Session } from '../../../functions/api/session.ts';
import { type AttemptSummary, failedItems, type EarlierRun } from '../../../functions/api/task.ts';
import { counted } from '../../../functions/words.ts';
import {
  formatProblems,
  printable,
  money,
  print,
  printJson,
  table,
  type Cell,
} from '../../terminal/output.ts';
import { showFiles, type FilesFlags } from './files.ts';
import { describeGroup } from './group.ts';
import { describeLabels, describeSheet, showUnknown, describeReason, sizeText } from './show.ts';

const ITEMS_SHOWN = 20;
const RUNS_SHOWN = 10;
const ATTEMPT_HEAD = ['ATTEMPT', 'VM', 'REGION', 'RAN', 'COST', 'REASON'];

function spanOf({ startedAt, endedAt }: AttemptSummary, now: number): string {
  if (!startedAt) return endedAt ? 'never' : 'not yet';
  const seconds = Math.round(((endedAt ? Date.parse(endedAt) : now) - Date.parse(startedAt)) / 1000);
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return hours > 0
    ? `${hours}h${minutes}m`
    : minutes > 0
      ? `${minutes}m${seconds % 60}s`
      : `${Math.max(seconds, 0)}s`;
}

function attemptRow(attempt: AttemptSummary, now: number): Cell[] {
  const { machineType, accelerator, provisioning, nodes, reason, endedAt } = attempt;
  const gpus = accelerator ? ` + ${accelerator.count} x ${accelerator.type}` : '';
  return [
    attempt.attempt,
    `${nodes ? `${nodes} x ` : ''}${machineType}${gpus}, ${provisioning}`,
    attempt.region,
    spanOf(attempt, now),
    money(attempt.costUsd),
    describeReason(reason) ?? (endedAt ? '' : 'Has not ended.'),
  ];
}

/** Each figure that was measured, against what the task claimed. */
function describeUsage({ usage = {}, attempts }: TaskDetail): string {
  const { peakMemoryMib, cpuSeconds, seconds, peakDiskMib } = usage;
  const { claimed, nodes } = attempts.findLast((attempt) => attempt.usage) ?? {};
  const cpus = cpuSeconds !== undefined && seconds ? Number((cpuSeconds / seconds).toFixed(2)) : undefined;
  const figures = [
    peakMemoryMib !== undefined &&
      `${sizeText(peakMemoryMib)}${claimed ? ` of ${sizeText(claimed.memoryMib)}` : ''} of memory at most`,
    cpus !== undefined &&
      `${claimed ? `${cpus} of ${counted(claimed.cpus, 'vCPU')}` : counted(cpus, 'vCPU')} on average`,
    peakDiskMib !== undefined && `${sizeText(peakDiskMib)} of disk`,
  ].filter(Boolean);
  return figures.join(', ') + (nodes && figures.length > 0 ? ', on each node' : '');
}

function describeCopies(files: TaskDetail['events'][number]['files']): string {
  const sides = files ? Object.entries({ in: files.inputs, out: files.outputs }) : [];
  return sides
    .filter(([, { count }]) => count > 0)
    .map(([side, { count, bytes }]) => `${counted(count, 'file')} ${side} (${counted(bytes, 'byte')})`)
    .join(', ');
}

function* earlierSections(all: EarlierRun[], now: number): Generator<string> {
  const runs = all.slice(-RUNS_SHOWN);
  const rows = runs.flatMap(({ run, state, attempts, costUsd, reason }): Cell[][] => {
    const own = [run, state, '', '', '', '', money(costUsd), describeReason(reason)];
    const [only, second] = attempts;
    if (only && !second) return [[run, state, ...attemptRow(only, now).slice(0, -1), own.at(-1)]];
    return [own, ...attempts.map((attempt) => ['', '', ...attemptRow(attempt, now)])];
  });
  yield table(['EARLIER RUN', 'STATE', ...ATTEMPT_HEAD], rows);
  const more = all.length > runs.length ? `--json lists all ${all.length} earlier runs. ` : '';
  yield `${more}\`batchwright logs\` takes --run, for an earlier run's output.`;
}

function* sectionsOf(task: TaskDetail, now: number): Generator<string> {
  const { attempts, waitsFor } = task;
  const { reason, errors, items, files, notes = [], outputs = {} } = task.events.at(-1) ?? {};
  const latest = attempts.at(-1);
  const facts: Cell[][] = [
    ['Recorded', task.createdAt],
    ['Ended', task.endedAt],
    ['Group', task.group],
    ['Labels', describeLabels(task.labels)],
    ['Waits for', task.ended ? '' : waitsFor.slice(0, 5).join(', ') + (waitsFor.length > 5 ? ', …' : '')],
    ['Items', items && `${items.succeeded} of ${items.total} succeeded`],
    [
      'Cost',
      task.earlierRuns
        ? `${money(task.costUsd)}; with earlier runs, ${money(task.totalCostUsd)}`
        : latest && money(task.costUsd),
    ],
    ['Used', describeUsage(task)],
    ['Copied', describeCopies(files)],
    ['Job', latest?.jobName],
    ['Logs', latest?.logsUrl],
    ...Object.entries(outputs).map(([name, url]) => ['Output', `${name} ${url}`]),
    ...(task.ended ? notes : []).map((note) => ['Note', note]),
  ];
  yield table(
    [],
    facts.filter(([, value]) => value),
  );
  const problems = errors ?? (reason ? [reason] : []);
  if (problems.length > 0) yield formatProblems(problems);
  if (latest) {
    yield table(
      ATTEMPT_HEAD,
      attempts.map((attempt) => attemptRow(attempt, now)),
    );
  }
  if (items && items.failed > 0) {
    const rows = failedItems({ items, reason })
      .slice(0, ITEMS_SHOWN)
      .map(({ index, labels, reason: why }) => [index, describeLabels(labels), describeReason(why)]);
    yield table(['ITEM', 'LABELS', 'REASON'], rows);
    if (items.failed > rows.length) yield `--json lists all ${items.failed} failed items.`;
  }
  if (task.earlierRuns) yield* earlierSections(task.earlierRuns, now);
}

/** The rest of its array's story is left to the array's own id. */
function describeRow(
  part: TaskDetail,
  { id, item, reason }: NonNullable<TaskDetail['row']>,
  now: number,
): string {
  const attempts = part.attempts.filter(({ items }) => items?.includes(item));
  const why = reason ?? (part.ended ? undefined : part.events.at(-1)?.reason);
  const rows = attempts.map((attempt) => attemptRow(attempt, now));
  return [
    `${printable(id)}: ${part.state}\nIt is item ${item} of the array ${printable(part.id)}.`,
    why && formatProblems([why]),
    rows.length > 0 && table(["ARRAY'S ATTEMPT", ...ATTEMPT_HEAD.slice(1)], rows),
  ]
    .filter(Boolean)
    .join('\n\n');
}

export function describeTask(task: TaskDetail, now: number): string {
  const { id, state, run, sheet, whole, row } = task;
  if (row) return describeRow(task, row, now);
  if (whole && !sheet) return describeGroup(whole);
  const why = whole?.reason && whole.reason.code !== 'TASKS_FAILED' ? [formatProblems([whole.reason])] : [];
  const sections =
    sheet && state !== 'rejected' ? [describeSheet(sheet), ...why] : [...sectionsOf(task, now)];
  return `${printable(id)}: ${whole?.state === 'running' ? whole.state : state}${run > 1 ? ` (run ${run})` : ''}\n${sections.join('\n\n')}`;
}

export async function showStatus(session: Session, [id = '']: string[], flags: FilesFlags): Promise<void> {
  const { json, group } = flags;
  if (flags.files || flags.item !== undefined) return showFiles(session, id, flags);
  if (group !== undefined) {
    const summary = await getGroup(session, group);
    if (!summary) return showUnknown(group, 'group');
    if (summary.state === 'incomplete') process.exitCode = 1;
    return json ? printJson(summary) : print(describeGroup(summary));
  }
  const task = await getTask(session, id);
  if (task?.state === 'incomplete') process.exitCode = 1;
  if (!task) showUnknown(id);
  else if (json) printJson(task);
  else print(describeTask(task, session.clock.now()));
}
