/** Which tasks the flags of `dstat` and `ddel` choose. */
import { userInfo } from 'node:os';
import type { Session } from '../../functions/api/session.ts';
import { UserError } from '../../functions/problem.ts';
import type { DstatFlags, LookupFlags } from './flags.ts';
import { localRows } from './local.ts';
import { findRows, type Row, type RowFilter } from './rows.ts';

export const ownUser = (): string => process.env.USER || process.env.LOGNAME || userInfo().username;

/** Without a session, the jobs are this machine's, which have all ended. */
export function rowsIn(session: Session | undefined, filter: RowFilter): Promise<Row[]> {
  return session ? findRows(session, filter) : localRows(filter);
}

const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

function sinceOf(age: string): number {
  const [, count, unit = ''] = /^(\d+)([smhdw]?)$/.exec(age) ?? [];
  if (!count)
    throw new UserError(`--age: ${age} is no age. Give a whole number and s, m, h, d or w, such as 3d.`);
  const seconds = UNIT_SECONDS[unit];
  // dsub takes a bare number for seconds since 1970.
  return seconds ? Date.now() - Number(count) * seconds * 1000 : Number(count) * 1000;
}

export function filterOf(flags: LookupFlags & Partial<DstatFlags>): RowFilter {
  const unlessAll = (list?: string[]) => (list?.includes('*') ? undefined : list && [...new Set(list)]);
  // An unset shell variable must not choose every job.
  if (flags.jobs?.includes('')) throw new UserError("--jobs is empty. Give a job's id.");
  return {
    jobs: unlessAll(flags.jobs),
    names: unlessAll(flags.names),
    tasks: unlessAll(flags.tasks),
    attempts: unlessAll(flags.attempts),
    users: unlessAll(flags.users ?? [ownUser()]),
    statuses: unlessAll(flags.status ?? ['RUNNING']),
    labels: Object.fromEntries(
      flags.label.map((pair) => [pair.replace(/=.*/s, ''), pair.replace(/^[^=]*=?/, '')]),
    ),
    since: flags.age === undefined ? undefined : sinceOf(flags.age),
    limit: flags.limit || undefined,
  };
}
