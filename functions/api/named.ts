// The id of a pipeline, a sheet or a dsub job names the whole of it, wherever an id is taken.
import pMap from 'p-map';
import { taskKey } from '../job/job-id.ts';
import { namesGroup } from '../lifecycle/cancel.ts';
import { hasGroup } from '../lifecycle/listing.ts';
import { readMembers, type StoredMember } from '../lifecycle/members/member.ts';
import { TASKS } from '../lifecycle/queries.ts';
import { loadTask } from '../lifecycle/storage.ts';
import { unique } from '../words.ts';
import { scopedTo, type Session } from './session.ts';

/** What an id stands for: a group, a task, or the item of a part that runs that member. */
export type Named =
  | { group: string; id?: undefined; item?: undefined; member?: undefined }
  | { group?: undefined; id: string; item?: number; member?: StoredMember };

export async function whatIs({ store }: Pick<Session, 'store'>, id: string): Promise<Named> {
  const [task, [member]] = await Promise.all([loadTask(store, taskKey(id, store)), readMembers(store, [id])]);
  if (member?.item !== undefined) return { id: member.task, item: member.item, member };
  return (await namesGroup(store, id, task?.record)) ? { group: id } : { id };
}

/** The teams that have a task or a group of this name. None if there is one without a team, which the name then means. */
async function teamsWith(whole: Session, { id, group }: Named): Promise<string[]> {
  const teams = Object.keys(whole.deployment.teams);
  async function has(team?: string): Promise<boolean> {
    const { store } = scopedTo(whole, { team });
    if (id === undefined) return hasGroup(store, group);
    const [task, [member]] = await Promise.all([
      store.get(TASKS, taskKey(id, store)),
      readMembers(store, [id]),
    ]);
    return Boolean(task ?? member);
  }
  const [withoutTeam, ...found] = await Promise.all([undefined, ...teams].map(has));
  return withoutTeam ? [] : teams.filter((_, at) => found[at]);
}

/** An admin's lists hold every team's tasks, so names that are all one team's need no choice of team. */
export async function teamOfNames(
  session: Session,
  names: Named[],
  ambiguous: (teams: string[]) => Error,
): Promise<string | undefined> {
  if (session.deployment.team !== undefined || Object.keys(session.deployment.teams).length === 0)
    return undefined;
  const found = await pMap(names, (name) => teamsWith(session, name), { concurrency: 8 });
  const teams = unique(found.flat());
  if (teams.length > 1 || found.some((some) => some.length < teams.length)) throw ambiguous(teams);
  return teams[0];
}
