import { pMapIterable } from 'p-map';
import { z } from 'zod';
import { taskKey } from '../job/job-id.ts';
import type { Store } from '../ports.ts';
import type { Reason } from '../problem.ts';
import { LIVE_STATES } from '../states.ts';
import { listSummaries } from './listing.ts';
import { GROUP_CANCELS } from './queries.ts';
import { groupsOf, type History } from './record.ts';
import type { Services } from './services.ts';
import { checkFormat, FORMAT } from './formats.ts';
import { rounds } from './documents.ts';
import { REMEMBERED_MS } from './storage.ts';
import { wakeTasks } from './wake.ts';

const cancelSchema = z.object({ sentAt: z.number(), by: z.string().optional() });

async function readCancel(store: Store, group: string) {
  const document = await store.get(GROUP_CANCELS, taskKey(group, store));
  if (!document) return undefined;
  checkFormat("group's cancel", document);
  return { ...cancelSchema.parse(document.fields), revision: document.revision };
}

/**
 * Cancels the group's tasks that were published by `sentAt`. A task is recorded before it reads the cancel, and
 * the cancel is stored before the tasks are listed, so one of the two always sees the other.
 */
export async function cancelGroup(
  services: Services,
  group: string,
  sentAt: number,
  by?: string,
): Promise<void> {
  const { store } = services;
  const target = { collection: GROUP_CANCELS, id: taskKey(group, store) };
  const fields = {
    format: FORMAT,
    group,
    sentAt,
    ...(by && { by }),
    expireAt: new Date(sentAt + REMEMBERED_MS),
  };
  for (const _round of rounds(target.id)) {
    const before = await readCancel(store, group);
    if (before && before.sentAt >= sentAt) break;
    const write = before
      ? ({ kind: 'set', ifRevision: before.revision } as const)
      : ({ kind: 'create' } as const);
    if (await store.commit([{ ...write, ...target, fields }])) break;
  }
  const live = listSummaries(store, { group, states: LIVE_STATES }, { pageSize: 500 });
  await wakeTasks(
    services,
    pMapIterable(live, ({ id }) => taskKey(id, store)),
  );
}

/** Why the task's group wants it stopped, if the group was cancelled. */
export async function observeGroup({ store }: Services, record: History): Promise<Reason | undefined> {
  const { group } = record.terms;
  if (!group || record.cancelling) return undefined;
  for (const name of groupsOf(record)) {
    const cancelled = await readCancel(store, name);
    if (!cancelled || cancelled.sentAt < (record.sentAt ?? record.createdAt)) continue;
    return {
      code: 'CANCELLED',
      message: `The task's group, ${JSON.stringify(name)}, was cancelled ${cancelled.by ? `by ${cancelled.by}` : 'on request'}.`,
      ...(cancelled.by && { by: cancelled.by }),
      fix: record.terms.pipeline
        ? 'Submit it again to go on.'
        : 'Submit the task with a higher run to start it again.',
    };
  }
  return undefined;
}
