import { setTimeout as sleep } from 'node:timers/promises';
import { listSummaries, type TaskFilter } from '../lifecycle/listing.ts';
import type { LogFollowing, LogLine, LogQuery, LogSource } from '../ports.ts';
import { UserError } from '../problem.ts';
import { listed, shellWord } from '../words.ts';
import { invalidValue } from './errors.ts';
import { scopedTo, type Session } from './session.ts';
import { readTaskWithRuns, type AttemptSummary, type Task } from './task.ts';

export interface LogChoice {
  /** Default: the current run, and for an item that it kept, the run in which that succeeded. */
  run?: number;
  /** From 1. Default: for each item, the latest that ran it. */
  attempt?: number;
  /** A place in the request's `array`, from 0. Default: all. */
  item?: number;
  /** The rank of one node, from 0. Default: all. */
  node?: number;
}

export interface TaskLogLine {
  run: number;
  attempt: number;
  item?: number;
  /** The rank, in a task of several nodes. */
  node?: number;
  time?: string;
  text: string;
}

interface RunAttempt extends AttemptSummary {
  run: number;
  since: string;
  /** Those of its items that are asked about. A task that is no array has the item 0. */
  wanted: number[];
}

/** One read of Cloud Logging gives this many lines. */
const FEW_LINES = 1000;

/** The command that prints a task's log, ready for a shell. */
export function logsCommand(id: string, item?: number): string {
  const word = shellWord(id);
  const flag = item === undefined ? '' : ` --item ${item}`;
  return `batchwright logs ${id.startsWith('-') ? `${flag} -- ${word}`.trimStart() : word + flag}`;
}

const runsOf = (task: Task) => [...(task.earlierRuns ?? []), task];

const attemptsIn = ({
  run,
  createdAt,
  attempts,
}: Pick<Task, 'run' | 'createdAt' | 'attempts'>): RunAttempt[] =>
  attempts.map((attempt) => ({ ...attempt, run, since: createdAt, wanted: attempt.items ?? [0] }));

/** The chosen run's attempts, oldest first; by default, after those that ran the items which the run kept. */
function attemptsOfRun(task: Task, { run, attempt }: LogChoice): RunAttempt[] {
  const runs = runsOf(task);
  const chosen = runs.find((each) => each.run === (run ?? task.run));
  if (!chosen) {
    const numbers = listed(runs.map((each) => each.run));
    throw new UserError(`${JSON.stringify(task.id)} has no run ${run} on record. It has ${numbers}.`);
  }
  const own = attemptsIn(chosen);
  if ((run ?? attempt) !== undefined) return own;
  const ranAgain = new Set(own.flatMap(({ wanted }) => wanted));
  const kept = new Set(task.succeededItems?.filter((item) => !ranAgain.has(item)));
  const earlier = (task.earlierRuns ?? [])
    .flatMap(attemptsIn)
    .map((each) => ({ ...each, wanted: each.wanted.filter((item) => kept.has(item)) }));
  return [...earlier.filter(({ wanted }) => wanted.length > 0), ...own];
}

/** The attempts to read, newest first. */
function chooseAttempts(task: Task, choice: LogChoice): RunAttempt[] {
  const { attempt, item } = choice;
  const id = JSON.stringify(task.id);
  const attempts = attemptsOfRun(task, choice);
  if (attempts.length === 0) {
    const other = runsOf(task).findLast((each) => each.attempts.length > 0);
    if (!other) throw new UserError(`${id} is ${task.state} and has had no job, so it has no logs.`);
    const message = `Run ${choice.run ?? task.run} of ${id} has no job on record, so it has no logs.`;
    throw invalidValue('run', message, `Ask for run ${other.run}.`);
  }
  const possible = attempts.filter(
    ({ items, wanted }) => item === undefined || (items && wanted.includes(item)),
  );
  if (possible.length === 0) {
    const { items: outcomes } = task.events.at(-1) ?? {};
    const why = outcomes?.failures.find(({ index }) => index === item)?.reason.message;
    if (why && choice.run === undefined)
      throw new UserError(`Item ${item} of ${id} never ran, so it has no logs. ${why}`);
    const items = [...new Set(attempts.flatMap((each) => (each.items ? each.wanted : [])))].sort(
      (a, b) => a - b,
    );
    const numbers = items.at(-1) === items.length - 1 ? `0 to ${items.length - 1}` : listed(items);
    throw items.length > 0
      ? invalidValue('item', `The jobs of ${id} have the items ${numbers}.`, 'Give one of them.')
      : invalidValue('item', `${id} is no array.`, 'Leave it out.');
  }
  if (attempt === undefined) {
    const started = possible.filter(({ startedAt }) => startedAt);
    return started.length > 0 ? started.toReversed() : possible.slice(-1);
  }
  const chosen = possible.find((each) => each.attempt === attempt);
  if (chosen) return [chosen];
  const numbers = possible.map((each) => each.attempt).join(', ');
  throw new UserError(
    `${item === undefined ? id : `Item ${item} of ${id}`} has no attempt ${attempt}. It has ${numbers}.`,
  );
}

/** What one job printed. */
interface JobLog {
  query: LogQuery;
  mark(line: LogLine): TaskLogLine;
}

/** None if the attempt has no job yet, or ran none of the items that are asked about. */
function logOf(task: Task, chosen: RunAttempt, choice: LogChoice): JobLog[] {
  const { run, attempt, jobUid, items, nodes, wanted, since } = chosen;
  const { node } = choice;
  if (node !== undefined && !(Number.isInteger(node) && node >= 0 && node < (nodes ?? 1))) {
    const id = JSON.stringify(task.id);
    throw nodes
      ? invalidValue('node', `${id} has the nodes 0 to ${nodes - 1}.`, 'Give one of them.')
      : invalidValue('node', `${id} has one node.`, 'Leave it out.');
  }
  // Batch's index is a node's rank, or an item's place in the attempt and not in the array.
  const ran = nodes ? Array.from({ length: nodes }, (_, rank) => rank) : (items ?? [0]);
  const asked = new Set(nodes ? ran : wanted);
  const only = nodes ? node : choice.item;
  const indexes = ran.flatMap((each, index) => (asked.has(each) && each === (only ?? each) ? index : []));
  if (jobUid === undefined || indexes.length === 0) return [];
  const mark = ({ index, time, text }: LogLine): TaskLogLine => {
    const item = index === undefined ? undefined : items?.[index];
    return { run, attempt, item, node: nodes && index, time, text };
  };
  const isWholeJob = only === undefined && indexes.length === ran.length;
  return [{ query: { taskId: task.id, jobUid, indexes, isWholeJob, since }, mark }];
}

/** A retry runs only some items, so the others' lines come from earlier attempts. */
function chooseLogs(task: Task, choice: LogChoice): JobLog[] {
  const shown = new Set<number>();
  return chooseAttempts(task, choice).flatMap((attempt) => {
    const wanted = attempt.wanted.filter((item) => !shown.has(item));
    for (const item of wanted) shown.add(item);
    return wanted.length > 0 ? logOf(task, { ...attempt, wanted }, choice) : [];
  });
}

/** All that the script printed. */
export async function* readLogs(
  source: LogSource,
  task: Task,
  choice: LogChoice,
): AsyncGenerator<TaskLogLine, void> {
  for (const log of chooseLogs(task, choice))
    for await (const line of source.read(log.query)) yield log.mark(line);
}

/** The matching tasks that have logs, the oldest or the newest first. */
async function* tasksWithLogs(
  session: Session,
  filter: TaskFilter,
  first: 'oldest' | 'newest',
  onUnreadable?: (id: string, why: string) => void,
): AsyncGenerator<Task, void> {
  const found: { id: string; team?: string }[] = [];
  for await (const { id, team, attempts, items } of listSummaries(session.store, filter, { onUnreadable })) {
    if (attempts > 0 || items?.succeeded) found.push({ id, team });
  }
  for (const { id, team } of first === 'oldest' ? found.reverse() : found) {
    const task = await readTaskWithRuns(scopedTo(session, { team }), id);
    if (task && attemptsOfRun(task, {}).length > 0) yield task;
  }
}

/** The logs of the matching tasks, such as a group's: one task after another, the oldest first. */
export async function* readLogsOfTasks(
  session: Session,
  filter: TaskFilter,
  onUnreadable?: (id: string, why: string) => void,
): AsyncGenerator<TaskLogLine & { id: string }, void> {
  for await (const task of tasksWithLogs(session, filter, 'oldest', onUnreadable))
    for await (const line of readLogs(session.logs, task, {})) yield { id: task.id, ...line };
}

export interface SomeLines {
  lines: (TaskLogLine & { id?: string })[];
  /** How many lines were counted. */
  total: number;
  /** The log may have more lines than were counted. */
  partial: boolean;
}

export interface LineRange {
  limit: number;
  /** The first line to give, from 0. Default: the last lines. */
  from?: number;
  signal?: AbortSignal;
}

async function linesFrom(all: AsyncIterable<TaskLogLine>, { limit, from = 0, signal }: LineRange) {
  const lines: TaskLogLine[] = [];
  let total = 0;
  for await (const line of all) {
    signal?.throwIfAborted();
    if (total >= from && lines.length < limit) lines.push(line);
    if (++total > from + Math.max(limit, FEW_LINES)) return { lines, total, partial: true };
  }
  return { lines, total, partial: false };
}

/** `logs` come the last first. Viewers who want few lines ask for the same tail, which they then share. */
async function lastLines(
  source: LogSource,
  logs: Iterable<JobLog> | AsyncIterable<JobLog>,
  { limit, signal }: LineRange,
): Promise<SomeLines> {
  const most = Math.max(limit, FEW_LINES);
  let [lines, partial]: [TaskLogLine[], boolean] = [[], false];
  for await (const log of logs) {
    signal?.throwIfAborted();
    if ((partial ||= lines.length >= limit)) break;
    const tail = await source.tail(log.query, most);
    [lines, partial] = [[...tail.lines.map((line) => log.mark(line)), ...lines], tail.isCut];
  }
  return { lines: lines.slice(-limit), total: lines.length, partial };
}

/** Some of what `readLogs` gives. The last lines are read from the end. */
export function someLogs(source: LogSource, task: Task, choice: LogChoice & LineRange): Promise<SomeLines> {
  return choice.from === undefined
    ? lastLines(source, chooseLogs(task, choice).reverse(), choice)
    : linesFrom(readLogs(source, task, choice), choice);
}

/** Some of what `readLogsOfTasks` gives. */
export function someLogsOfTasks(session: Session, filter: TaskFilter, range: LineRange): Promise<SomeLines> {
  async function* lastFirst(): AsyncGenerator<JobLog, void> {
    for await (const task of tasksWithLogs(session, filter, 'newest'))
      for (const log of chooseLogs(task, {}).reverse())
        yield { query: log.query, mark: (line) => ({ id: task.id, ...log.mark(line) }) };
  }
  return range.from === undefined
    ? lastLines(session.logs, lastFirst(), range)
    : linesFrom(readLogsOfTasks(session, filter), range);
}

export interface FollowChoice extends LogChoice {
  /** How many of the lines that a job has already printed come first. Default: 1,000. */
  tail?: number;
  /** Is called if that may have left some out. */
  onCut?: () => void;
  signal?: AbortSignal;
}

/** The attempt that has this job, and whether its run goes on. */
async function findJob(session: Session, { taskId, jobUid }: LogQuery) {
  const current = await session.read(taskId);
  const own = current?.attempts.find((attempt) => attempt.jobUid === jobUid);
  if (own) return { attempt: own, isLive: !current?.ended };
  const earlier = (await readTaskWithRuns(session, taskId))?.earlierRuns?.flatMap(({ attempts }) => attempts);
  return { attempt: earlier?.find((attempt) => attempt.jobUid === jobUid), isLive: false };
}

export const isJobOfTask = async (session: Session, query: LogQuery): Promise<boolean> =>
  (await findJob(session, query)).attempt !== undefined;

/** One job's lines, until it has ended. */
export function followJob(
  session: Session,
  query: LogQuery,
  following: Omit<LogFollowing, 'endedAt'>,
): AsyncIterable<LogLine> {
  async function endedAt(): Promise<number | undefined> {
    const { attempt, isLive } = await findJob(session, query);
    return attempt?.endedAt ? Date.parse(attempt.endedAt) : isLive ? undefined : 0;
  }
  return session.logs.follow(query, { ...following, endedAt });
}

/** A job that waits for a VM has no log, so none is read. */
const hasBegun = ({ startedAt, endedAt }: AttemptSummary) => (startedAt ?? endedAt) !== undefined;

/** The last lines, and then each new one, through every retry, until the run or the chosen attempt has ended. */
export async function* followLogs(
  session: Session,
  task: Task,
  choice: FollowChoice,
): AsyncGenerator<TaskLogLine, void> {
  const { run = task.run, attempt: only, tail = FEW_LINES, onCut } = choice;
  const signal = AbortSignal.any([session.closed, choice.signal ?? []].flat());
  async function readRun() {
    const current = await session.read(task.id);
    if (current?.run === run) return current;
    // A restart has replaced the run.
    const replaced = (await readTaskWithRuns(session, task.id))?.earlierRuns?.find(
      (each) => each.run === run,
    );
    return { createdAt: task.createdAt, attempts: [], ...replaced, run, ended: true };
  }

  async function* followLog(log: JobLog, last?: number): AsyncGenerator<TaskLogLine, void> {
    for await (const line of followJob(session, log.query, { last, onCut, signal })) yield log.mark(line);
  }

  const isLive = !task.ended && run === task.run;
  const begun = task.attempts.filter(hasBegun).length;
  if (!isLive || begun >= (only ?? 1)) {
    const past = isLive ? { ...task, attempts: task.attempts.slice(0, begun) } : task;
    for (const log of chooseLogs(past, choice).reverse()) yield* followLog(log, tail);
    if (!isLive || only !== undefined) return;
  } else if (task.attempts.length > 0) {
    // A wrong item or node is refused now, and not after the wait for a VM.
    chooseLogs(task, { ...choice, attempt: undefined });
  }

  for (let [number, pause] = [only ?? begun + 1, 100]; number <= (only ?? Infinity);) {
    const current = await readRun();
    const next = attemptsIn(current).find(({ attempt }) => attempt === number);
    if (next && hasBegun(next)) {
      for (const log of logOf(task, next, choice)) yield* followLog(log);
      [number, pause] = [number + 1, 100];
    } else if (current.ended) return;
    else await sleep((pause = Math.min(pause * 1.5, 5000)), undefined, { signal });
  }
}
