// The messages that turn what is stored of a pipeline into what a submission has decided.
import { shortHash } from '../../hash.ts';
import type { Mark } from '../../lifecycle/members/marks.ts';
import { type MemberRecord, REMEMBERED_MS } from '../../lifecycle/members/member.ts';
import type { History } from './history.ts';
import { type Launch, requestOf } from './launches.ts';
import { type Member, type Pipeline, type RequestWithId, withPauses } from './pipeline.ts';
import type { Publication } from './publish.ts';
import type { Cause } from './resume.ts';

interface Decision {
  run: number;
  causes: Map<Member, Cause>;
  /** The head is in the last. */
  waves: Launch[][];
  about: Omit<NonNullable<MemberRecord['submission']>, 'hash'>;
  now: number;
}

/** What changes for the members that do not run: a drop, a return, a renewal, or an earlier release's outcome. */
function* otherMarks({ members }: History, present: Map<string, Member>, now: number): Generator<Mark> {
  for (const { document, ...stored } of members.values()) {
    const member = present.get(stored.id);
    const standing = { id: stored.id, row: member?.row ?? stored.row, isDropped: member ? undefined : true };
    // A join that has been published counts for nothing, so it need not be dropped.
    if (!member && stored.step === undefined && stored.state !== 'unpublished') continue;
    // A failure is told by its row's number.
    const hasMoved = stored.state === 'underWay' && standing.row !== stored.row;
    if (!document) yield { ...stored, ...standing };
    else if (
      hasMoved ||
      standing.isDropped !== stored.isDropped ||
      (member && document.expireAt < now + REMEMBERED_MS)
    )
      yield standing;
  }
}

/** A part goes on with its other items when one that has ended is dropped or run again. */
function taskAtStake(member?: MemberRecord): string | undefined {
  return member?.item === undefined || member.endedAt === undefined ? member?.task : undefined;
}

/** Undefined if there is nothing to publish. */
export async function publicationOf(
  pipeline: Pipeline,
  history: History,
  { run, causes, waves, about, now }: Decision,
): Promise<Publication | undefined> {
  const { head, members } = history;
  const present = new Map(pipeline.waves.flat().map((member) => [member.id, member]));
  const marks = new Map(Array.from(otherMarks(history, present, now), (mark) => [mark.id, mark]));
  const isEarlierLive = [...members.values()].some(
    ({ document, state }) => !document && state === 'underWay',
  );
  const isSettled = head?.state === 'succeeded' || head?.state === 'underWay';
  if (isEarlierLive || (causes.size + marks.size === 0 && isSettled)) return undefined;

  /** A task that only takes new limits stays the member's, so it is no matter if it starts first. */
  function sinceOf({ id, part, members: [first] }: Launch): number {
    const stored = members.get(id);
    return !part && first && causes.get(first)?.why === 'limits' && stored?.task === id ? stored.since : run;
  }
  const requestFor = (launch: Launch): RequestWithId => ({
    ...requestOf(pipeline, launch, sinceOf(launch)),
    ...(run > 1 && { run, rerun: 'all' }),
  });

  const launched = new Set<string>();
  const outdated = new Set(Array.from(members.values(), ({ replaces }) => replaces));
  let hash = '';
  for await (const launch of withPauses(waves.flat())) {
    launched.add(launch.id);
    hash = shortHash(hash + JSON.stringify(requestFor(launch)), 16);
    for (const [item, { id, step, row }] of sinceOf(launch) === run ? launch.members.entries() : []) {
      marks.set(id, {
        id,
        step: step?.name,
        row,
        since: run,
        task: launch.id,
        item: launch.part && item,
        state: 'unpublished',
      });
      outdated.add(taskAtStake(members.get(id)));
    }
  }
  marks.delete(pipeline.id);
  const dropped = new Set(
    [...members.values()].flatMap((stored) =>
      present.has(stored.id) || launched.has(stored.task) ? [] : taskAtStake(stored),
    ),
  );
  return {
    id: pipeline.id,
    submission: run,
    head: {
      id: pipeline.id,
      since: run,
      task: pipeline.id,
      state: 'unpublished',
      submission: { ...about, hash },
    },
    marks: [...marks.values()],
    // The next run of a task that waits for members takes its place. One that was dropped may finish its job.
    isReplaced: (task, activity) =>
      outdated.has(task)
        ? activity !== 'blocked' || !launched.has(task)
        : dropped.has(task) && activity !== 'running',
    waves: waves.map((wave) => wave.map((launch) => () => requestFor(launch))),
  };
}
