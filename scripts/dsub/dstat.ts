/** `batchwright dstat`. */
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import type { Session } from '../../functions/api/session.ts';
import { print, printable, table } from '../terminal/output.ts';
import { filterOf, rowsIn } from './lookup.ts';
import type { DstatFlags } from './flags.ts';
import type { Row } from './rows.ts';

type Shown = Record<string, unknown>;

const HEADINGS: Record<string, string> = {
  'job-id': 'Job ID',
  'job-name': 'Job Name',
  'task-id': 'Task',
  'task-attempt': 'Attempt',
  status: 'Status',
  'status-message': 'Status',
  'status-detail': 'Status Details',
  'last-update': 'Last Update',
  'create-time': 'Created',
  'start-time': 'Started',
  'end-time': 'Ended',
  'user-id': 'User',
  'internal-id': 'Internal ID',
  logging: 'Logging',
  labels: 'Labels',
  envs: 'Environment Variables',
  inputs: 'Inputs',
  'input-recursives': 'Input Recursives',
  outputs: 'Outputs',
  'output-recursives': 'Output Recursives',
  mounts: 'Mounts',
  'user-project': 'User Project',
  'task-count': 'Task Count',
};
const TIMES = ['create-time', 'start-time', 'end-time', 'last-update'] as const;
const MESSAGE_WIDTH = 42;

/** As dsub prints a time: in the local zone, to the microsecond. */
function localTime(iso: string): string {
  const time = new Date(iso);
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return shifted.toISOString().replace('T', ' ').replace('Z', '000');
}

function shown(row: Row, { full, format }: DstatFlags): Shown {
  const times = Object.fromEntries(TIMES.map((field) => [field, row[field] && localTime(row[field])]));
  if (full || format === 'provider-json') {
    const events = row.events.map((event) => ({ ...event, 'start-time': localTime(event['start-time']) }));
    return { ...row, ...times, events };
  }
  const { 'job-name': name, 'task-id': task, 'status-message': message } = row;
  return {
    'job-name': name,
    ...(task && { 'task-id': task }),
    'status-message': message,
    'last-update': times['last-update'],
  };
}

function summaryOf(rows: Row[]): Shown[] {
  const counts = new Map<string, { 'job-name': string; status: string; 'task-count': number }>();
  for (const { 'job-name': name, status } of rows) {
    const count = (counts.get(`${name} ${status}`)?.['task-count'] ?? 0) + 1;
    counts.set(`${name} ${status}`, { 'job-name': name, status, 'task-count': count });
  }
  return [...counts.values()];
}

function cellOf(field: string, value: unknown, isFull?: boolean): string {
  if (value === null || value === undefined) return '';
  if (typeof value === 'object')
    return printable(
      Object.entries(value)
        .map((pair) => pair.join('='))
        .join(', '),
    );
  const text = printable(typeof value === 'string' ? value : JSON.stringify(value));
  if (isFull) return text;
  if (field === 'last-update') return text.slice(5, 19);
  return text.length > MESSAGE_WIDTH ? `${text.slice(0, MESSAGE_WIDTH - 3)}...` : text;
}

/** Without rows it is empty, which is how scripts tell that nothing runs. */
function textOf(rows: Shown[], isFull?: boolean): string {
  const fields = Object.keys(HEADINGS).filter(
    (field) => !(isFull && field === 'status-message') && rows.some((row) => row[field] !== undefined),
  );
  const headings = fields.map((field) => HEADINGS[field] ?? field);
  const cells = rows.map((row) => fields.map((field) => cellOf(field, row[field], isFull)));
  const rule = headings.map((heading, column) =>
    '-'.repeat(cells.reduce((width, line) => Math.max(width, line[column]?.length ?? 0), heading.length)),
  );
  return rows.length > 0 ? `${table(headings, [rule, ...cells])}\n` : '';
}

export async function dstat(flags: DstatFlags, session?: Session): Promise<void> {
  const { full, summary, wait, pollInterval } = flags;
  const format = flags.format ?? (full ? 'yaml' : 'text');
  const filter = filterOf(flags);
  for (;;) {
    const rows = await rowsIn(session, filter);
    const all = summary ? summaryOf(rows) : rows.map((row) => shown(row, flags));
    if (format === 'text') print(textOf(all, full));
    else if (format === 'yaml') print(stringify(all, { version: '1.1', aliasDuplicateObjects: false }));
    else print(JSON.stringify(all, null, 2));
    if (!wait || !rows.some(({ status }) => status === 'RUNNING')) return;
    await sleep(pollInterval * 1000);
  }
}
