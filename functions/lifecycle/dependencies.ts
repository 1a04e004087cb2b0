import pMap from 'p-map';
import { taskKey } from '../job/job-id.ts';
import type { Store } from '../ports.ts';
import { awaitedIds, type TaskRequest, type Waits, waitsOf } from '../request/types.ts';
import { chunksOf, unique } from '../words.ts';
import { type Dependency, type DependencyReport, isOpen } from './decide/dependencies.ts';
import { storedRequest } from './decide/planning.ts';
import { type Handed, handOver, partSources } from './members/handover.ts';
import { readMembers, type StoredMember } from './members/member.ts';
import { isReplaced, memberIdsOf } from './members/outcomes.ts';
import { readAll, dependantsOf, TASKS } from './queries.ts';
import { hasEnded, type TaskRecord } from './record.ts';
import type { Services } from './services.ts';
import { fromDocument, type StoredTask } from './storage.ts';

/** Records can be large, so they are read a few at a time. */
const CHUNK = 25;

function ofMember({ id, state, since, endedAt, task, after }: StoredMember): Dependency {
  if (state === 'unpublished') return { id };
  const found = { run: since, endedAt, pending: task === id ? [] : [task], after };
  return { id, found: { ...found, state: state === 'underWay' ? 'blocked' : state } };
}

/** An id is a task's, or else a member's. Members go by the members alone, which name the run that counts. */
async function readChunk(store: Store, ids: string[], isMember: boolean): Promise<Dependency[]> {
  const members = await readMembers(store, ids);
  const ofTasks = ids.filter((id, i) => {
    const member = members[i];
    return !member || (!isMember && member.task === id && member.state !== 'unpublished');
  });
  const documents =
    ofTasks.length > 0
      ? await store.getMany(
          TASKS,
          ofTasks.map((id) => taskKey(id, store)),
        )
      : [];
  return ids.map((id, i) => {
    const [member, document] = [members[i], documents[ofTasks.indexOf(id)]];
    if (!document) return member ? ofMember(member) : { id };
    const { record } = fromDocument(document);
    const { state, run, endedAt } = record;
    return { id, found: { state, run, endedAt, pending: hasEnded(record) ? [] : record.pending } };
  });
}

/** Reads ids in order, until `enough` says so. */
async function readDependencies(
  store: Store,
  ids: string[],
  { enough, isMember = false }: { enough?: (read: Dependency[]) => boolean; isMember?: boolean } = {},
): Promise<Dependency[]> {
  const dependencies: Dependency[] = [];
  // The first one alone is often enough.
  const start = enough && ids.length > 0 ? [ids.slice(0, 1)] : [];
  for (const chunk of [...start, ...chunksOf(ids.slice(start.length), CHUNK)]) {
    const read = await readChunk(store, chunk, isMember);
    dependencies.push(...read);
    if (enough?.(read)) break;
  }
  return dependencies;
}

/** The record written last in a ring sees all of it, so each task looks once, after its own first write. */
async function findCycle(store: Store, { key, record }: StoredTask, first: Dependency[]) {
  if (!first.some(({ found }) => found?.pending.length)) return undefined;
  const { documents } = await store.query({ ...dependantsOf(key, { limit: 1 }), withoutFields: true });
  if (documents.length === 0) return undefined;

  const reachedFrom = new Map(record.pending.map((id) => [id, record.taskId]));
  for (let layer = first; layer.length > 0;) {
    const next: string[] = [];
    for (const { id, found } of layer) {
      for (const awaited of found?.pending ?? []) {
        if (reachedFrom.has(awaited)) continue;
        reachedFrom.set(awaited, id);
        next.push(awaited);
      }
    }
    if (reachedFrom.has(record.taskId)) {
      const ring = [record.taskId];
      for (let id = reachedFrom.get(record.taskId); id && id !== record.taskId; id = reachedFrom.get(id))
        ring.unshift(id);
      return [record.taskId, ...ring];
    }
    layer = await readDependencies(store, next);
  }
  return undefined;
}

/** A join that failed is opened, to tell the members that succeeded from the others. */
async function beyondFailedJoins(store: Store, dependencies: Dependency[]): Promise<Dependency[]> {
  const open = async ({ id, found }: Dependency) =>
    found?.after && found.state !== 'succeeded' && !isOpen({ id, found })
      ? beyondFailedJoins(store, await readDependencies(store, found.after, { isMember: true }))
      : { id, found };
  return (await pMap(dependencies, open, { concurrency: 1 })).flat();
}

/**
 * A member waits for the last of those before it that has not ended, so that few of their ends wake it. When none
 * is left, all are read once more, since a submission may have had one run again meanwhile.
 */
async function observeMembers(services: Services, task: StoredTask): Promise<DependencyReport> {
  const { store } = services;
  const { record } = task;
  const enough = (read: Dependency[]) => read.some(isOpen);
  const last = await readDependencies(store, record.pending.toReversed(), { enough, isMember: true });
  if (enough(last))
    return {
      dependencies: last,
      cycle: record.events.length === 0 ? await findCycle(store, task, last) : undefined,
    };

  const { request } = storedRequest(record);
  const after = awaitedIds(request);
  const direct =
    last.length === after.length
      ? last.toReversed()
      : await readDependencies(store, after, { isMember: true });
  return judgeMembers(services, record, request, direct);
}

/** Once all before a task have ended: what stands before it or each of its items, and what is handed over. */
async function judgeMembers(
  services: Services,
  record: TaskRecord,
  request: TaskRequest,
  direct: Dependency[],
): Promise<DependencyReport> {
  const { allowFailures, waits, ...pipeline } = request.pipeline ?? { id: '', since: 0 };
  const members = await readMembers(services.store, memberIdsOf(record));
  const byId = new Map(direct.map((each) => [each.id, each]));
  const isOver = !direct.some(isOpen);
  const sources = partSources(request);
  let shared: Promise<Handed> | undefined;

  async function judge({ after = [] }: Waits, item: number): Promise<DependencyReport> {
    const own = after.flatMap((id) => byId.get(id) ?? []);
    const dependencies = allowFailures ? await beyondFailedJoins(services.store, own) : own;
    const report = { dependencies, isWhole: true, isReplaced: isReplaced(members[item], pipeline) };
    const mayStart =
      isOver &&
      !dependencies.some(isOpen) &&
      dependencies[allowFailures ? 'some' : 'every'](({ found }) => found?.state === 'succeeded');
    if (!mayStart) return report;
    const ofAll = await (shared ??= handOver(services, record, request, sources.shared));
    const ofItem = await handOver(services, record, request, sources.own[item], item);
    // One that a join stands for may have been restarted since the join ended.
    const others = [...ofAll.others, ...ofItem.others].map(ofMember);
    return {
      ...report,
      dependencies: latestOf([...dependencies, ...others]),
      handover: ofItem.handover,
      empty: ofAll.empty ?? ofItem.empty,
    };
  }

  const items = await pMap(waits ?? [waitsOf(request)], judge, { concurrency: 8 });
  const handover = (await shared)?.handover;
  if (!waits && items[0]) return { ...items[0], handover };
  const dependencies = latestOf(items.flatMap((each) => each.dependencies));
  return { dependencies, isWhole: true, isReplaced: items.every((each) => each.isReplaced), handover, items };
}

/** Of two readings of one id, the later stands, unless only the earlier is open. */
function latestOf(dependencies: Dependency[]): Dependency[] {
  const all = new Map<string, Dependency>();
  for (const each of dependencies) {
    const earlier = all.get(each.id);
    if (!earlier || !isOpen(earlier)) all.set(each.id, each);
  }
  return [...all.values()];
}

/** `endedKey` names a dependency that just ended: then it is enough to read that one, and up to the first open one. */
export async function observeDependencies(
  services: Services,
  task: StoredTask,
  endedKey?: string,
): Promise<DependencyReport> {
  const { store } = services;
  const { pending, events, cancelling, terms } = task.record;
  const firstLook = events.length === 0;
  if (cancelling) return { dependencies: [] };
  if (terms.pipeline?.followsMembers) return observeMembers(services, task);
  if (firstLook || endedKey === undefined) {
    const dependencies = await readDependencies(store, pending);
    return { dependencies, cycle: firstLook ? await findCycle(store, task, dependencies) : undefined };
  }
  const enough = (read: Dependency[]) => read.some(({ found }) => found?.state !== 'succeeded');
  const front = await readDependencies(store, pending, { enough });
  const ended = pending.slice(front.length).filter((id) => taskKey(id, store) === endedKey);
  return { dependencies: [...front, ...(await readDependencies(store, ended))] };
}

/**
 * Wakes every task that waits for this one, or for a member that it ran. A dependant writes its record and then
 * reads its dependencies, and this runs after the end is written, so one of the two always sees the other.
 */
export async function wakeDependants(
  { store, topics }: Services,
  { key, record }: StoredTask,
): Promise<void> {
  const wake = (ended: string) =>
    pMap(
      readAll(store, (page) => ({ ...dependantsOf(ended, page), withoutFields: true })),
      ({ id }) => topics.publish('batch-events', '', { TaskKey: id, EndedKey: ended }),
      { concurrency: 50 },
    );
  await pMap(unique([key, ...memberIdsOf(record).map((id) => taskKey(id, store))]), wake, {
    concurrency: 10,
  });
}
