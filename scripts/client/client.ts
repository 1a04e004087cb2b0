import { cancel, cancelGroup } from '../../functions/api/cancel.ts';
import { RequestError } from '../../functions/api/errors.ts';
import type { StatusEvent, TaskState } from '../../functions/api/events.ts';
import { LIVE_STATES, TERMINAL_STATES } from '../../functions/states.ts';
import { getFiles, type FilesChoice, type TaskFiles } from '../../functions/api/files.ts';
import type { Target } from '../../functions/api/follow/follow.ts';
import { Recent } from '../../functions/api/follow/recent.ts';
import { getTask, type TaskDetail } from '../../functions/api/get.ts';
import { getGroup, type GroupSummary } from '../../functions/api/group.ts';
import { listTasks } from '../../functions/api/list.ts';
import {
  followLogs,
  readLogs,
  readLogsOfTasks,
  someLogs,
  type LogChoice,
  type TaskLogLine,
} from '../../functions/api/logs.ts';
import type { RowInput } from '../../functions/api/pipelines/rows.ts';
import type { PipelineInput } from '../../functions/api/pipelines/schema.ts';
import type { PipelineChanges } from '../../functions/api/pipelines/changes.ts';
import type { ResumeOptions } from '../../functions/api/pipelines/submit.ts';
import { whatIs } from '../../functions/api/named.ts';
import { getPools, type PoolStatus } from '../../functions/api/pools.ts';
import type { Report } from '../../functions/api/report/report.ts';
import { pollTask, type Session } from '../../functions/api/session.ts';
import {
  type RequestInput,
  answers,
  checkId,
  submit,
  type Submission,
  checkGroup,
  groupOf,
} from '../../functions/api/submit.ts';
import { type Task, readTaskWithRuns } from '../../functions/api/task.ts';
import { events, waitFor, waitForGroup } from '../../functions/api/whole.ts';
import { readDeployment, type Environment } from '../../functions/deployment.ts';
import { isRecord } from '../../functions/is-record.ts';
import { UserError } from '../../functions/problem.ts';
import { codeResolver } from '../files/code/resolve.ts';
import { openSession } from './connect.ts';

export interface ClientOptions {
  /** Default: `GOOGLE_CLOUD_PROJECT`. */
  project?: string;
  /** The deployment's name. Default: `BATCHWRIGHT_NAME`, or `batchwright`. */
  name?: string;
  /** Default: `BATCHWRIGHT_REGION`, or `us-central1`. */
  region?: string;
  /** Works through this server. Default: `BATCHWRIGHT_SERVER`. Its credential is `BATCHWRIGHT_TOKEN`, or else your Google login. */
  server?: string;
  /** Default: `BATCHWRIGHT_TEAM`, or through a server your only team. */
  team?: string;
  /** Where those variables, and the emulators', are read. Default: `process.env`. */
  env?: Environment;
}

export interface ListFilter {
  /** One state, or any of several. */
  state?: TaskState | readonly TaskState[];
  group?: string;
  labels?: Record<string, string>;
  /** Bounds on when the task's current run was recorded. */
  since?: Date;
  until?: Date;
  /** Continues a listing after this task. */
  after?: Pick<Task, 'id' | 'createdAt'>;
}

export interface ReportOptions extends Omit<ListFilter, 'after'> {
  /** Default: `group`. */
  by?: 'group' | 'team' | 'submitter' | 'machine' | 'day' | 'month' | `label:${string}`;
  /** Such as `2026-12`, in UTC. Like `since` and `until`, it chooses by when the money was spent. */
  month?: string;
}

/** Stands for all the tasks of a group. */
export interface GroupTarget {
  group: string;
}

export interface WaitOptions {
  /** Ends the wait with the signal's reason. The task goes on. */
  signal?: AbortSignal;
}

export interface LogOptions extends LogChoice, WaitOptions {
  /** Goes on giving new lines, through retries, until the task has ended. */
  follow?: boolean;
  /** Only this many of the last lines. Default: all, or 1,000 with `follow`. */
  tail?: number;
}

export interface PipelineOptions extends ResumeOptions {
  /** In place of a sheet: an object for each row. */
  rows?: readonly RowInput[];
}

export interface Client {
  /** Publishes a request. Throws a `RequestError` if it is past the limits. */
  submit(request: RequestInput): Promise<Submission>;
  /**
   * Starts or resumes a pipeline, and gives what runs and why once all is recorded. Its id then names the whole of it.
   * Throws a `RequestError` for its mistakes, and a `ConflictError` for a task that is in the way.
   */
  submitPipeline(pipeline: PipelineInput, options?: PipelineOptions): Promise<PipelineChanges>;
  /** Asks for a task to be cancelled; `wait` tells how it ended. A pipeline's or a sheet's id cancels all of it. */
  cancel(task: Target | GroupTarget): Promise<void>;
  /** The task's current run and its earlier ones, or undefined if the id is unknown. */
  get(task: Target): Promise<TaskDetail | undefined>;
  /** A group by step and state, with its cost and failures; undefined if no task is in it. */
  get(group: GroupTarget): Promise<GroupSummary | undefined>;
  /** Each object that the task read and wrote, or undefined if the id is unknown. */
  files(task: Target, choice?: FilesChoice): Promise<TaskFiles | undefined>;
  /** Newest first, read a page at a time as the loop goes on. */
  list(filter?: ListFilter): AsyncGenerator<Task, void>;
  /** The terminal event, whichever it is. Throws a `ConflictError` if the id belongs to another request. */
  wait(task: Target, options?: WaitOptions): Promise<StatusEvent>;
  /** A group's summary, once all of its tasks have ended. */
  wait(group: GroupTarget, options?: WaitOptions): Promise<GroupSummary>;
  /** Each task's events in order, without repeats or gaps, until all have ended. With no tasks, of every task. */
  events(
    tasks?: Target | readonly Target[] | GroupTarget,
    options?: WaitOptions,
  ): AsyncGenerator<StatusEvent, void>;
  /** What a task's script printed. */
  logs(task: Target, options?: LogOptions): AsyncGenerator<TaskLogLine & { id: string }, void>;
  /** The logs of a group's tasks, one task after another. */
  logs(
    group: GroupTarget & Pick<ListFilter, 'state' | 'labels'>,
  ): AsyncGenerator<TaskLogLine & { id: string }, void>;
  /** Each pool's use, limits and queue. */
  pools(): Promise<PoolStatus[]>;
  /** What the matching tasks cost over all their runs, and where the waste is. These are list-price estimates. */
  report(options?: ReportOptions): Promise<Report>;
  /** Ends every wait, and closes the connections. */
  close(): Promise<void>;
}

export function environmentOf({
  project,
  name,
  region,
  server,
  team,
  env = process.env,
}: ClientOptions): Environment {
  return {
    ...env,
    GOOGLE_CLOUD_PROJECT: project ?? env.GOOGLE_CLOUD_PROJECT,
    BATCHWRIGHT_NAME: name ?? env.BATCHWRIGHT_NAME,
    BATCHWRIGHT_REGION: region ?? env.BATCHWRIGHT_REGION,
    BATCHWRIGHT_SERVER: server ?? env.BATCHWRIGHT_SERVER,
    BATCHWRIGHT_TEAM: team ?? env.BATCHWRIGHT_TEAM,
  };
}

function storedFilter({ state = [], group, labels, since, until, after }: ListFilter) {
  const [states, known] = [[state].flat(), [...LIVE_STATES, ...TERMINAL_STATES]];
  for (const each of states) {
    if (!known.includes(each))
      throw new UserError(`${JSON.stringify(each)} is no state. Use one of ${known.join(', ')}.`);
  }
  if ([since, until].some((time) => time !== undefined && !(time instanceof Date && time.getTime() >= 0))) {
    throw new UserError('since and until must be valid Dates, from 1970 on.');
  }
  return {
    states,
    group: group === undefined ? undefined : checkGroup(group),
    labels,
    since: since?.getTime(),
    until: until?.getTime(),
    after: after && { id: after.id, createdAt: Date.parse(after.createdAt) },
  };
}

/** A task has a `group` too, so a group is told by having no id. */
const isGroup = (target: unknown): target is GroupTarget =>
  isRecord(target) && 'group' in target && !('id' in target);

const onUnreadable = (id: string, why: string) =>
  process.emitWarning(`Left out ${JSON.stringify(id)}. ${why}`);

/** In the library, `code` counts from the working directory. */
async function withCode(value: unknown, store?: Session): Promise<unknown> {
  const resolved = await codeResolver({ store })(value, '.');
  if (!resolved.ok) throw new RequestError(resolved.errors);
  return resolved.value;
}

/** `open` is called once, by the first call that needs the deployment. */
export function clientOn(open: () => Promise<Session>): Client {
  let opened: Promise<Session> | undefined;
  let isClosed = false;
  /** So that waiting by a bare id, after `submit`, does not take an earlier run for the answer. */
  const submitted = new Recent<Submission>();
  /** So that a group is not taken to have ended while some of its requests are on their way. */
  const groups = new Recent<string | undefined>();

  const session = () =>
    isClosed
      ? Promise.reject(new Error('The client was closed.'))
      : (opened ??= open().catch((error: unknown) => {
          // A server that is down at the first call may be back at the next.
          opened = undefined;
          throw error;
        }));
  const idOf = (task: Target) => checkId(typeof task === 'object' ? task?.id : task);
  const targetOf = (task: Target) => {
    const id = idOf(task);
    return typeof task === 'object' && 'messageId' in task ? task : (submitted.get(id) ?? id);
  };

  const submittedTo = (name: string) => [...submitted.values()].filter(({ id }) => groups.get(id) === name);

  function get(task: Target): ReturnType<typeof getTask>;
  function get(group: GroupTarget): ReturnType<typeof getGroup>;
  async function get(target: Target | GroupTarget) {
    return isGroup(target) ? getGroup(await session(), target.group) : getTask(await session(), idOf(target));
  }

  function wait(task: Target, options?: WaitOptions): Promise<StatusEvent>;
  function wait(group: GroupTarget, options?: WaitOptions): Promise<GroupSummary>;
  async function wait(target: Target | GroupTarget, { signal }: WaitOptions = {}) {
    if (!isGroup(target)) return waitFor(await session(), targetOf(target), { signal });
    return waitForGroup(await session(), target.group, { signal, submissions: submittedTo(target.group) });
  }

  return {
    get,
    wait,
    async submit(request) {
      const submission = await submit(await session(), await withCode(request, await session()));
      submitted.set(submission.id, submission);
      groups.set(submission.id, groupOf(request));
      return submission;
    },
    async submitPipeline(pipeline, { rows, dryRun, redo, rerunFailed } = {}) {
      const [{ expandPipeline }, { submitPipeline }] = await Promise.all([
        import('../../functions/api/pipelines/expand.ts'),
        import('../../functions/api/pipelines/submit.ts'),
      ]);
      const expanded = await expandPipeline(
        await withCode(pipeline, dryRun ? undefined : await session()),
        rows,
      );
      if (!expanded.ok) throw new RequestError(expanded.errors);
      const { notes, ...changes } = await submitPipeline(await session(), expanded.value, {
        dryRun,
        redo,
        rerunFailed,
      });
      return { ...changes, notes: [...expanded.value.notes, ...notes] };
    },
    async cancel(target) {
      if (isGroup(target)) await cancelGroup(await session(), target.group);
      else await cancel(await session(), idOf(target));
    },
    async *list(filter = {}) {
      const stored = storedFilter(filter);
      yield* listTasks(await session(), stored, { onUnreadable });
    },
    async *events(tasks, { signal } = {}) {
      const source = await session();
      if (isGroup(tasks)) yield* events(source, { ...tasks, submissions: submittedTo(tasks.group) }, signal);
      else yield* events(source, tasks === undefined ? undefined : [tasks].flat().map(targetOf), signal);
    },
    async *logs(target: Target | GroupTarget, asked: LogOptions = {}) {
      const source = await session();
      if (isGroup(target)) return yield* readLogsOfTasks(source, storedFilter(target), onUnreadable);
      const { id, group, item = asked.item } = await whatIs(source, idOf(target));
      if (id === undefined) {
        if (Object.keys(asked).some((option) => option !== 'signal'))
          throw new UserError(
            `${JSON.stringify(group)} names many tasks, and these options go with one task's id.`,
          );
        return yield* readLogsOfTasks(source, { group }, onUnreadable);
      }
      const options = { ...asked, item };
      const { tail: limit } = options;
      if (limit !== undefined && !(Number.isInteger(limit) && limit > 0))
        throw new UserError('tail must be a whole number, from 1.');
      // What was just submitted may not be recorded yet.
      const sent = targetOf(target);
      if (options.follow && typeof sent !== 'string')
        await pollTask(source, id, (task) => answers(task, sent), 12 * source.recheckMs);
      const task = await readTaskWithRuns(source, id);
      if (!task) throw new UserError(`There is no task ${JSON.stringify(id)}.`);
      const lines = options.follow
        ? followLogs(source, task, options)
        : limit
          ? (await someLogs(source.logs, task, { ...options, limit })).lines
          : readLogs(source.logs, task, options);
      for await (const line of lines) {
        options.signal?.throwIfAborted();
        yield { id, ...line };
      }
    },
    async report({ by, month, ...filter } = {}) {
      // A report plans, and the planner is loaded only for that.
      const { report } = await import('../../functions/api/report/report.ts');
      return report(await session(), { ...storedFilter(filter), by, month });
    },
    files: async (task, choice) => getFiles(await session(), idOf(task), choice),
    pools: async () => getPools(await session()),
    async close() {
      isClosed = true;
      await (await opened?.catch(() => undefined))?.close();
    },
  };
}

/** A client of one deployment. It connects at its first call. */
export function createClient(options: ClientOptions = {}): Client {
  const env = environmentOf(options);
  const deployment = readDeployment(env);
  return clientOn(() => openSession(deployment, env, options));
}
