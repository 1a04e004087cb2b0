import { ConflictError, invalidValue } from './errors.ts';
import { LIVE_STATES } from '../states.ts';
import { readFilter } from './list.ts';
import { hasGroup, listSummaries } from '../lifecycle/listing.ts';
import { readLive } from './pipelines/history.ts';
import type { Session } from './session.ts';
import { checkGroup } from './submit.ts';
import type { Task } from './task.ts';
import { whatIs } from './named.ts';

export interface Cancellation {
  id: string;
  /** The task when the cancel was sent, or just after. Absent if none could be read. */
  task?: Task;
  /** Whether the id names a pipeline, a sheet or a dsub job, and then its other tasks that had not ended. */
  isWhole: boolean;
  parts: string[];
}

/**
 * Asks for a task to be cancelled, or all of a pipeline, a sheet or a dsub job. A publisher need not be a reader.
 * With `run`, a task that has been restarted since is left alone.
 */
export async function cancel(session: Session, id: string, run?: number): Promise<Cancellation> {
  const current = run === undefined ? undefined : (await session.read(id))?.run;
  if (current !== undefined && current !== run) {
    const message = `The task is at run ${current}, and not ${run}. Nothing was cancelled.`;
    throw new ConflictError(id, {
      code: 'RUN_REPLACED',
      message,
      fix: 'Look at that run, and cancel it if you still want to.',
    });
  }
  const named = await whatIs(session, id).catch(() => undefined);
  if (named?.id !== undefined && named.id !== id) {
    const message = `${JSON.stringify(id)} runs as item ${named.item} of ${JSON.stringify(named.id)}, and an item cannot be stopped alone.`;
    throw invalidValue('id', message, 'Cancel that task, which stops all its items.');
  }
  const isWhole = named?.group !== undefined;
  const parts = isWhole ? [...(await readLive(session.store, id)).keys()].filter((each) => each !== id) : [];
  await session.topics.publish('tasks', JSON.stringify({ action: 'cancel', id }));
  return { id, task: named && (await session.read(id)), isWhole, parts };
}

/**
 * The tasks with all these labels that have not ended, newest first. A pipeline's own joins end by themselves.
 * An id is cancelled within one team, so of the others that an admin sees, only each one's team is given.
 */
export async function liveWithLabels(
  { store, clock }: Session,
  { labels, group }: { labels: string[]; group?: string },
): Promise<{ ids: string[]; ofTeams: string[] }> {
  const filter = readFilter({ labels, group, states: [...LIVE_STATES] }, clock.now());
  const [ids, ofTeams]: [string[], string[]] = [[], []];
  for await (const { id, team, isJoin, pipeline } of listSummaries(store, filter, { pageSize: 500 })) {
    if (isJoin && pipeline !== undefined) continue;
    if (team === undefined || team === store.team) ids.push(id);
    else ofTeams.push(team);
  }
  return { ids, ofTeams };
}

export interface GroupCancellation {
  group: string;
  /** Whether any task of the group is recorded. Absent if that could not be read. */
  isKnown?: boolean;
}

/** Asks for a group to be cancelled, with those of its tasks that were published before and have yet to arrive. */
export async function cancelGroup(session: Session, name: string): Promise<GroupCancellation> {
  const group = checkGroup(name);
  await session.topics.publish('tasks', JSON.stringify({ action: 'cancel', group }));
  return { group, isKnown: await hasGroup(session.store, group).catch(() => undefined) };
}
