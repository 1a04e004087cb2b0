// What is going on in a whole deployment. Each answer reads a bounded number of summaries, and their groups' costs.
import pMap from 'p-map';
import { z } from 'zod';
import { LIVE_STATES } from '../states.ts';
import type { Entry } from '../lifecycle/ledger/entries.ts';
import { entriesOfGroup, unenteredByGroup } from '../lifecycle/ledger/read.ts';
import { listSummaries, type TaskFilter } from '../lifecycle/listing.ts';
import { readMembers } from '../lifecycle/members/member.ts';
import { newestFailures } from '../lifecycle/queries.ts';
import { storedSummary } from '../lifecycle/storage.ts';
import type { TaskSummary } from '../lifecycle/summary.ts';
import { getGroup } from './group.ts';
import { listedTaskSchema, toListed } from './list.ts';
import { scopedTo, type Session } from './session.ts';
import { Costs, Totals, totalsSchema, Waits, waitSchema } from './totals.ts';
import { groupStateSchema, stateOfGroup } from './verdict.ts';

const MOST_READ = 10_000;
const NEWEST_FAILURES = 5;
const isPartial = z
  .boolean()
  .describe('Whether there are more tasks than the newest 10,000, which were counted.');

export const overviewSchema = totalsSchema
  .pick({ tasks: true, states: true, vms: true, hourlyUsd: true })
  .extend({
    waits: z.array(waitSchema),
    failures: z
      .array(listedTaskSchema)
      .describe('The five that ended last, of those with a cause of their own.'),
    isPartial,
  });

const listedGroupSchema = totalsSchema.extend({
  name: z.string(),
  team: z.string().optional(),
  state: groupStateSchema,
});

export const groupListSchema = z.object({
  groups: z.array(listedGroupSchema).describe('Newest first.'),
  read: z.number().describe('How many tasks were read to find them.'),
  isPartial,
});

/** Gives whether any task was left out. Joins run nothing, and are not counted. */
async function countNewest({ store }: Session, filter: TaskFilter, add: (task: TaskSummary) => void) {
  let read = 0;
  for await (const task of listSummaries(store, filter, { pageSize: 500 })) {
    if (++read > MOST_READ) return true;
    if (!task.isJoin) add(task);
  }
  return false;
}

/** The tasks that have not ended, by state and by the cause of their wait. */
export async function getOverview(session: Session): Promise<z.infer<typeof overviewSchema>> {
  const [totals, waits] = [new Totals(), new Waits()];
  const isPartial = await countNewest(session, { states: LIVE_STATES }, (task) => {
    totals.add(task);
    waits.add(task);
  });
  const { tasks, states, vms, hourlyUsd } = totals.result();
  const { documents } = await session.store.query(newestFailures(NEWEST_FAILURES));
  const failures = documents.flatMap((document) => storedSummary(document) ?? []).map(toListed);
  return { tasks, states, vms, hourlyUsd, waits: waits.result(), failures, isPartial };
}

interface Found {
  name: string;
  team?: string;
  totals: Totals;
  costs: Costs;
  failed: TaskSummary[];
  pipelines: Set<string>;
}

async function sumUp(
  whole: Session,
  { name, team, totals, costs, failed, pipelines }: Found,
  unentered: Map<string, Entry[]>,
) {
  // An admin's list has all teams' groups, also those of a team that has been removed since.
  const isOthers = team !== undefined && team !== whole.store.team && team in whole.deployment.teams;
  const session = scopedTo(whole, { team: isOthers ? team : undefined });
  // Once a pipeline is submitted again or interrupted, only its members tell which tasks count.
  const heads = await readMembers(session.store, [...pipelines]);
  const isUnsure = heads.some((head) => head && (head.markedIn > 1 || head.state === 'unpublished'));
  const judged = isUnsure && (await getGroup(session, name));
  if (judged) return listedGroupSchema.parse({ ...judged, team });
  const entries = entriesOfGroup(session.store, name, team, unentered);
  for await (const { id, usd } of costs.with(entries, session.clock.now())) totals.addCost(id, usd);
  const sums = totals.result();
  return { name, team, state: stateOfGroup(Object.keys(sums.states), failed), ...sums };
}

/** No document lists the groups, so they are found among the newest tasks. */
export async function listGroups(session: Session): Promise<z.infer<typeof groupListSchema>> {
  const found = new Map<string, Found>();
  let read = 0;
  const isPartial = await countNewest(session, {}, (task) => {
    const { group: name, team, pipeline } = task;
    read++;
    if (name === undefined) return;
    const key = JSON.stringify([team, name]);
    const group = found.get(key) ?? {
      name,
      team,
      totals: new Totals(),
      costs: new Costs(),
      failed: [],
      pipelines: new Set(),
    };
    found.set(key, group);
    group.totals.add(task);
    group.costs.add(task);
    if (pipeline !== undefined) group.pipelines.add(pipeline);
    if (task.state === 'failed' || task.state === 'rejected') group.failed.push(task);
  });
  const unentered = await unenteredByGroup(session.store);
  const groups = await pMap(found.values(), (group) => sumUp(session, group, unentered), { concurrency: 8 });
  return { groups, read, isPartial };
}
