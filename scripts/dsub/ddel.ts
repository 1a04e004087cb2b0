/** `batchwright ddel`. */
import pMap from 'p-map';
import { cancel } from '../../functions/api/cancel.ts';
import { poll, type Session } from '../../functions/api/session.ts';
import { UserError } from '../../functions/problem.ts';
import { counted, listed, unique } from '../../functions/words.ts';
import { teamFlags } from '../terminal/flags.ts';
import { print } from '../terminal/output.ts';
import { filterOf, rowsIn } from './lookup.ts';
import type { LookupFlags } from './flags.ts';
import type { Row } from './rows.ts';

export async function ddel(flags: LookupFlags, session?: Session): Promise<void> {
  const filter = { ...filterOf(flags), statuses: ['RUNNING'] };
  const chosen = await rowsIn(session, filter);
  // An admin sees every team's jobs, but a cancel reaches only those of the session's team.
  const teams = unique(chosen.flatMap((row) => row['provider-attributes'].team ?? []));
  if (teams.some((team) => team !== session?.store.team))
    throw new UserError(
      `Nothing was stopped, since some of these jobs are a team's. Add ${teamFlags(teams)}, or name the jobs by --jobs.`,
    );
  const jobs = unique(chosen.map((row) => row['job-id']));
  const tasks = new Set(chosen.map((row) => row['internal-id']));
  const keyOf = (row: Row) => `${row['job-id']} ${row['task-id']}`;
  const keys = new Set(chosen.map(keyOf));
  const running = await rowsIn(session, { jobs, statuses: ['RUNNING'] });
  const spared = running.filter((row) => !keys.has(keyOf(row)));
  const inTheWay = spared.filter((row) => tasks.has(row['internal-id']));
  if (inTheWay[0]) {
    const others = listed(inTheWay.map((row) => row['task-id'] ?? '').reverse(), 'and', 3);
    throw new UserError(
      `Nothing was stopped. These tasks share the array ${inTheWay[0]['internal-id']} with the tasks ${others}, and an item cannot be stopped alone. ` +
        "Leave out --tasks and --label to stop the whole job, or give that array's id to `batchwright cancel`.",
    );
  }
  if (session) {
    const goOn = new Set(spared.map((row) => row['job-id']));
    const ids = unique(chosen.map((row) => row[goOn.has(row['job-id']) ? 'internal-id' : 'job-id']));
    await pMap(ids, (id) => cancel(session, id), { concurrency: 16 });
    // A script asks dstat next.
    const left = () => rowsIn(session, { ...filter, jobs });
    await poll(session, left, (rows) => rows.length === 0, session.recheckMs);
  }
  const numbered = chosen.filter((row) => row['task-id']).length;
  print(`${counted(jobs.length, 'job')} deleted${numbered > 0 ? ` (${counted(numbered, 'task')})` : ''}`);
}
