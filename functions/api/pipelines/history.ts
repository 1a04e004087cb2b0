// What is stored of a pipeline, read by pages.
import { taskKey } from '../../job/job-id.ts';
import { LIVE_STATES } from '../../states.ts';
import { listSummaries } from '../../lifecycle/listing.ts';
import { memberFromDocument, readHead, type StoredMember } from '../../lifecycle/members/member.ts';
import { membersOf, readAll } from '../../lifecycle/queries.ts';
import type { Store } from '../../ports.ts';
import { earlierPipeline, earlierSheet } from './earlier.ts';
import type { Pipeline } from './pipeline.ts';

/** A task that waits for members, one that has no job yet for another cause, or one that has. */
type Activity = 'blocked' | 'idle' | 'running';

export interface History {
  /** A dsub job is always new, so a publisher who is no reader can submit one. */
  mayRead: boolean;
  head?: StoredMember;
  /** Without the head. */
  members: Map<string, StoredMember>;
  /** The tasks that have not ended. */
  live: Map<string, Activity>;
  parts: number;
  /** Whether an earlier release ran some of the members. */
  adopts: boolean;
}

const WAITS_FOR_A_PLACE = new Set(['GROUP_FULL', 'POOL_FULL', 'BUDGET_SPENT']);

/** `starts` is given the time at which each task began to run. */
export async function readLive(
  store: Store,
  id: string,
  starts?: Map<string, number>,
): Promise<History['live']> {
  const live: History['live'] = new Map();
  for await (const task of listSummaries(store, { group: id, states: LIVE_STATES }, { pageSize: 500 })) {
    if (task.startedAt !== undefined) starts?.set(task.id, task.startedAt);
    const code = task.reason?.code ?? '';
    const isIdle = task.state === 'blocked' || (task.state === 'waiting' && WAITS_FOR_A_PLACE.has(code));
    live.set(task.id, code === 'AFTER' ? 'blocked' : isIdle ? 'idle' : 'running');
  }
  return live;
}

export async function* listMembers(
  store: Store,
  id: string,
  withFiles: boolean,
): AsyncGenerator<StoredMember, void> {
  const select = withFiles ? undefined : ['format', 'member', 'expireAt'];
  for await (const document of readAll(store, (page) => ({ ...membersOf(taskKey(id, store), page), select })))
    yield memberFromDocument(document);
}

export async function readHistory(store: Store, { id, kind, waves }: Pipeline): Promise<History> {
  const history: History = { mayRead: true, members: new Map(), live: new Map(), parts: 0, adopts: false };
  try {
    history.head = await readHead(store, id);
  } catch (error) {
    if (kind === 'dsub') return { ...history, mayRead: false };
    throw error;
  }
  const { head } = history;
  // A task ends in one commit with its members, so one that is not live here has ended there too.
  const starts = new Map<string, number>();
  history.live = await readLive(store, id, starts);
  if (!head || (head.state === 'unpublished' && head.submission?.adopts)) {
    const { members, parts } = await (kind === 'sheet'
      ? earlierSheet(store, id, waves[0])
      : earlierPipeline(store, id));
    Object.assign(history, { members, parts, adopts: members.size > 0 });
  }
  for await (const member of listMembers(store, id, true)) {
    // A member is not written when its task starts.
    if (member.state === 'underWay') member.startedAt ??= starts.get(member.task);
    if (member.id !== id) history.members.set(member.id, member);
  }
  return { ...history, parts: Math.max(history.parts, head?.submission?.parts ?? 0) };
}
