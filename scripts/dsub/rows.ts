/** dsub's tasks as `dstat` and `ddel` see them: a task of a dsub job, or an item of one of its parts. */
import { z } from 'zod';
import { isTerminal, type TaskState } from '../../functions/api/events.ts';
import { LIVE_STATES } from '../../functions/states.ts';
import { listPage, wholeTasks } from '../../functions/api/list.ts';
import type { Session } from '../../functions/api/session.ts';
import { storedRequest, type Task } from '../../functions/api/task.ts';
import { asLabel } from '../../functions/label.ts';
import { UserError } from '../../functions/problem.ts';
import { unique } from '../../functions/words.ts';
import { withHostPaths } from '../local/host-files.ts';
import { OWN_LABELS, STATUSES } from './flags.ts';
import { unwrapScript } from './script.ts';
import { inDsubWords } from './words.ts';

const [text, values] = [z.string(), z.record(z.string(), z.string())];

/** The fields have dsub's names, and the times are in ISO 8601. */
export const rowSchema = z.object({
  'job-name': text,
  'job-id': text,
  'task-id': text.nullable(),
  'task-attempt': z.number(),
  'user-id': text,
  status: z.enum(STATUSES),
  'status-message': text,
  'status-detail': text,
  'create-time': text,
  'start-time': text.nullable(),
  'end-time': text.nullable(),
  'last-update': text,
  'internal-id': text,
  logging: text.nullable(),
  labels: values,
  envs: values,
  inputs: values,
  'input-recursives': values,
  outputs: values,
  'output-recursives': values,
  mounts: values,
  'user-project': text.nullable(),
  provider: text,
  'provider-attributes': z.looseObject({ team: text.optional() }),
  events: z.array(z.object({ name: text, 'start-time': text })),
  'script-name': text,
  script: text,
});
export type Row = z.infer<typeof rowSchema>;

/** A list that is absent allows all. */
export interface RowFilter {
  jobs?: string[];
  names?: string[];
  tasks?: string[];
  attempts?: string[];
  users?: string[];
  statuses?: string[];
  labels?: Record<string, string>;
  since?: number;
  limit?: number;
}

const urls = z.record(text, z.object({ url: text })).optional();
const itemSchema = z.object({
  env: values.optional(),
  labels: values.optional(),
  inputs: urls,
  outputs: urls,
});
/** A request as `dsub` writes it. Another program's may carry the same labels, and is shown without its parameters. */
const requestSchema = itemSchema
  .extend({
    name: text.optional(),
    script: text.optional(),
    mounts: values.optional(),
    billingProject: text.optional(),
    array: z.array(itemSchema).optional(),
  })
  .catch({});

const only = <T>(map: Record<string, T>, keep: (name: string, value: T) => boolean) =>
  Object.fromEntries(Object.entries(map).filter(([name, value]) => keep(name, value)));

function statusOf(state: TaskState): Row['status'] {
  if (!isTerminal(state)) return 'RUNNING';
  return state === 'succeeded' ? 'SUCCESS' : state === 'cancelled' ? 'CANCELED' : 'FAILURE';
}

function parametersOf(request: z.infer<typeof requestSchema>, item?: z.infer<typeof itemSchema>) {
  const files = (kind: 'inputs' | 'outputs') =>
    Object.fromEntries(
      Object.entries({ ...request[kind], ...item?.[kind] }).map(([name, { url }]) => [
        name,
        withHostPaths(url),
      ]),
    );
  const [inputs, { DSUB_LOGS: logs, ...outputs }] = [files('inputs'), files('outputs')];
  const { DSUB_LOG: log, TMPDIR: _own, ...envs } = { ...request.env, ...item?.env };
  const isFolder = (_: string, url: string) => url.endsWith('/');
  const isFile = (_: string, url: string) => !url.endsWith('/');
  return {
    logging: logs === undefined ? null : `${logs}${log}.log`,
    envs,
    inputs: only(inputs, isFile),
    'input-recursives': only(inputs, isFolder),
    outputs: only(outputs, isFile),
    'output-recursives': only(outputs, isFolder),
    mounts: request.mounts ?? {},
    'user-project': request.billingProject ?? null,
  };
}

/** The task's rows, each for its latest attempt, or for each of `attempts`. */
function* rowsOfTask(task: Task, attempts?: string[]): Generator<Row> {
  const request = requestSchema.parse(storedRequest(task));
  const script = unwrapScript(request.script ?? '');
  const last = task.events.at(-1);
  const events = task.events.map(({ state, time }) => ({ name: state, 'start-time': time }));
  const succeeded = new Set(task.succeededItems);
  const failures = new Map(last?.items?.failures.map(({ index, reason }) => [index, reason]));
  for (const [index, item] of [...(request.array ?? [undefined]).entries()].reverse()) {
    const labels = { ...task.labels, ...item?.labels };
    const tried = task.attempts.filter(({ items }) => items?.includes(index) ?? true);
    const failure = failures.get(index)?.code === 'NOT_FINISHED' ? undefined : failures.get(index);
    const hasFailed = failure !== undefined && failure.code !== 'CANCELLED';
    const state = succeeded.has(index) ? 'succeeded' : hasFailed ? 'failed' : task.state;
    const latest = Math.max(tried.length, 1);
    for (const number of attempts?.map(Number).filter((each) => each >= 1 && each <= latest) ?? [latest]) {
      const attempt = tried[number - 1];
      const status = number < latest ? 'FAILURE' : statusOf(state);
      const reason =
        status === 'SUCCESS' ? undefined : number < latest ? attempt?.reason : (failure ?? last?.reason);
      const endedAt = status === 'RUNNING' ? undefined : (attempt?.endedAt ?? task.endedAt);
      const message = reason?.message ?? (status === 'SUCCESS' ? 'Success' : state);
      yield {
        'job-name': request.name ?? labels['job-name'] ?? '',
        'job-id': task.group ?? task.id,
        'task-id': labels['task-id'] ?? null,
        'task-attempt': number,
        'user-id': labels['user-id'] ?? '',
        status,
        'status-message': inDsubWords(message),
        'status-detail': inDsubWords(reason ? `${message} ${reason.fix}` : message),
        'create-time': task.createdAt,
        'start-time': attempt?.startedAt ?? null,
        'end-time': endedAt ?? null,
        'last-update': endedAt ?? last?.time ?? task.createdAt,
        'internal-id': task.id,
        labels: only(labels, (name) => !OWN_LABELS.has(name)),
        ...parametersOf(request, item),
        provider: 'google-batch',
        'provider-attributes': {
          team: task.team,
          'machine-type': attempt?.machineType,
          region: attempt?.region,
          preemptible: attempt && attempt.provisioning === 'spot',
        },
        events,
        'script-name': script.name,
        script: script.text,
      };
    }
  }
}

export function matches(row: Row, filter: RowFilter): boolean {
  const has = (list: string[] | undefined, value: string | null) => !list || list.includes(value ?? '');
  return (
    has(filter.jobs, row['job-id']) &&
    has(filter.names?.map(asLabel), asLabel(row['job-name'])) &&
    has(
      filter.tasks?.map((id) => id.replace(/^task-/, '')),
      row['task-id'],
    ) &&
    has(filter.attempts, String(row['task-attempt'])) &&
    has(filter.users?.map(asLabel), row['user-id']) &&
    has(filter.statuses, row.status) &&
    Object.entries(filter.labels ?? {}).every(([name, value]) => row.labels[name] === value) &&
    Date.parse(row['create-time']) >= (filter.since ?? 0)
  );
}

/** A job's tasks are recorded in any order, and dstat lists them from the last. */
function inOrder(rows: Row[]): Row[] {
  const places = new Map(unique(rows.map((row) => row['job-id'])).map((id, place) => [id, place]));
  const placeOf = (row: Row) => places.get(row['job-id']) ?? 0;
  return rows.toSorted((a, b) => placeOf(a) - placeOf(b) || Number(b['task-id']) - Number(a['task-id']));
}

/** The matching rows: those of each job or user that is named, newest first. */
export async function findRows(session: Session, filter: RowFilter): Promise<Row[]> {
  const { jobs, users, statuses, attempts, limit = Infinity } = filter;
  const states = statuses?.every((status) => status === 'RUNNING') ? [...LIVE_STATES] : undefined;
  const since = filter.since === undefined ? undefined : new Date(filter.since).toISOString();
  const queries = jobs?.map((group) => ({ group })) ??
    users?.map((user) => ({ labels: [`user-id=${asLabel(user)}`] })) ?? [{}];
  // A script takes a task that is missing for one that has ended.
  const onUnreadable = (id: string, why: string) => {
    throw new UserError(`${id} cannot be read: ${why}`);
  };
  const rows: Row[] = [];
  for (const query of queries) {
    let page: string | undefined;
    do {
      const found = await listPage(session, { ...query, states, since, page, limit: 200 });
      for (const { id, message } of found.unreadable) onUnreadable(id, message);
      const own = found.tasks.filter(({ labels, isJoin }) => labels['job-id'] && !isJoin);
      for await (const task of wholeTasks(session, own, { onUnreadable }))
        for (const row of rowsOfTask(task, attempts))
          if (matches(row, filter) && rows.push(row) === limit) return inOrder(rows);
      page = found.nextPage;
    } while (page);
  }
  return inOrder(rows);
}
