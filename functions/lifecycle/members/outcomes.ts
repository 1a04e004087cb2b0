// Keeps a pipeline's members in step with the task that runs them, in the same commit.
import pMap from 'p-map';
import { resultUrl } from '../../job/work-bucket.ts';
import type { Store, Write } from '../../ports.ts';
import { type TaskRequest, waitsOf } from '../../request/types.ts';
import { storedRequest } from '../decide/planning.ts';
import type { ReceivedRequest } from '../message.ts';
import { type Attempt, hasEnded, type History, type TaskRecord } from '../record.ts';
import type { Services } from '../services.ts';
import { cameAfterFailure } from '../summary.ts';
import { filesInResults } from './files.ts';
import { type MemberRecord, memberWrite, readMembers, type StoredMember, workOf } from './member.ts';

/** A longer list of files is read from the results when it is needed. A commit takes 200 of these. */
const MOST_COPIED_BYTES = 30_000;

/** The ids of the members that a task runs. A part has one for each item. */
export function memberIdsOf({ taskId, terms: { pipeline } }: Pick<History, 'taskId' | 'terms'>): string[] {
  return pipeline ? (pipeline.items ?? [taskId]) : [];
}

/**
 * An item that fails is unfinished until its part has ended, like one that is being tried again. One that is skipped
 * is free at once, so that its row can be mended while the others run.
 */
function stateOf(record: History, item?: number): MemberRecord['state'] {
  const own = item === undefined ? undefined : record.items[item];
  if (own?.outcome === 'succeeded') return 'succeeded';
  if (!hasEnded(record) && !cameAfterFailure(own ?? {})) return 'underWay';
  const hasFailed = own?.outcome === 'failed';
  return (record.state === 'succeeded' || record.state === 'cancelled') && !hasFailed
    ? record.state
    : 'failed';
}

const lastAttemptOf = ({ attempts }: History, item: number): Attempt | undefined =>
  attempts.findLast(({ items }) => items.includes(item));

/** What a task's record says of the member that it runs, or that one of its items does. */
export function outcomeOf(
  record: History,
  request: TaskRequest,
  item?: number,
): Omit<MemberRecord, 'id' | 'pipeline' | 'markedIn' | 'sentAt' | 'since'> {
  const state = stateOf(record, item);
  const attempt = item === undefined ? record.attempts.at(-1) : lastAttemptOf(record, item);
  const last = record.events.at(-1);
  const own = item !== undefined && record.items[item]?.outcome === 'failed' ? record.items[item] : undefined;
  const reason = state === 'failed' || state === 'cancelled' ? (own?.reason ?? last?.reason) : undefined;
  const entry = item === undefined ? undefined : request.array?.[item];
  return {
    task: record.taskId,
    item,
    state,
    ...workOf(request, entry, waitsOf(request, item)),
    after: record.terms.isJoin ? request.pipeline?.after : undefined,
    startedAt: attempt?.startedAt,
    endedAt: state === 'underWay' ? undefined : (record.endedAt ?? attempt?.endedAt ?? record.createdAt),
    failure: reason && {
      labels: entry?.labels ?? {},
      exitCode: item === undefined ? last?.exitCode : own?.failures.at(-1)?.exitCode,
      reason,
    },
  };
}

/** Undefined if an item was kept from an earlier run, whose jobs the record no longer names. */
function resultsOf({ deployment }: Services, record: History, item?: number): string[] | undefined {
  const urls: string[] = [];
  for (const index of item === undefined ? record.items.keys() : [item]) {
    const attempt = lastAttemptOf(record, index);
    if (!attempt) return undefined;
    const places = attempt.nodes ? [...Array(attempt.nodes).keys()] : [attempt.items.indexOf(index)];
    urls.push(...places.map((place) => resultUrl(deployment, attempt.jobId, place)));
  }
  return urls;
}

async function successOf(
  services: Services,
  record: History,
  item?: number,
): Promise<Pick<StoredMember, 'results' | 'files' | 'isUnlisted'>> {
  const results = resultsOf(services, record, item);
  // A fault of Cloud Storage must not hold up the task's end, and whoever needs the files reads them later.
  const files = results && (await filesInResults(services.objects, results).catch(() => null));
  if (results && files === undefined) return { results, isUnlisted: true };
  return { results, files: files && JSON.stringify(files).length <= MOST_COPIED_BYTES ? files : undefined };
}

/** Whether a later submission has given the member to another task, or dropped it before it began. */
export function isReplaced(
  member: StoredMember | undefined,
  { id, since }: { id: string; since: number },
): boolean {
  return (
    member?.pipeline === id &&
    (member.since > since || (member.isDropped === true && member.state === 'unpublished'))
  );
}

/** A request as its members' submission has it: replaced since, or sent when that began, for a cancel to catch it. */
export async function asSubmitted(store: Store, received: ReceivedRequest): Promise<ReceivedRequest> {
  const pipeline = received.parsed?.request.pipeline;
  if (!pipeline) return received;
  const members = await readMembers(store, pipeline.items ?? [received.taskId]);
  const [first] = members;
  return {
    ...received,
    isReplaced: members.some((member) => isReplaced(member, pipeline)),
    submittedAt: first?.state === 'unpublished' ? first.sentAt : undefined,
  };
}

/** The changes to members that go with a change of the record. */
export async function memberWrites(
  services: Services,
  record: TaskRecord,
  before?: TaskRecord,
): Promise<Write[]> {
  const { pipeline } = record.terms;
  if (!pipeline) return [];
  const isNewRun = before?.nonce !== record.nonce || !before.terms.pipeline;
  const changed = memberIdsOf(record)
    .map((id, index) => ({ id, item: pipeline.items && index }))
    .filter(({ item }) => isNewRun || stateOf(record, item) !== stateOf(before, item));
  if (changed.length === 0) return [];

  const now = services.clock.now();
  const stored = await readMembers(
    services.store,
    changed.map(({ id }) => id),
  );
  const { request } = storedRequest(record);
  const write = async ({ id, item }: (typeof changed)[number], index: number) => {
    const member = stored[index];
    const isKept = item !== undefined && record.items[item]?.keptFrom !== undefined;
    // A part that is replaced in some rows never runs, so it leaves the others as they are.
    if (isReplaced(member, pipeline) || isKept || (isNewRun && record.cancelling?.code === 'REPLACED'))
      return [];
    const outcome = outcomeOf(record, request, item);
    const success =
      outcome.state === 'succeeded' && !record.terms.isJoin ? await successOf(services, record, item) : {};
    const { markedIn = 0, sentAt = now, ...known } = member ?? {};
    const whose = { id, pipeline: pipeline.id, since: pipeline.since, markedIn, sentAt };
    return memberWrite(
      services.store,
      {
        ...known,
        ...whose,
        ...outcome,
        replaces: undefined,
        results: undefined,
        files: undefined,
        isUnlisted: undefined,
        ...success,
      },
      now,
    );
  };
  return (await pMap(changed, write, { concurrency: 16 })).flat();
}
