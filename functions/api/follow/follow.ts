import { taskKey } from '../../job/job-id.ts';
import { isTerminal, type StatusEvent } from '../../lifecycle/events.ts';
import { listSummaries } from '../../lifecycle/listing.ts';
import { EVERY_TASK, groupTag } from '../../lifecycle/queries.ts';
import { wholeEvent } from '../../lifecycle/describe.ts';
import { groupsOf, hasEnded, type History } from '../../lifecycle/record.ts';
import { readEarlierRuns } from '../../lifecycle/runs.ts';
import { fromDocument, type StoredTask } from '../../lifecycle/storage.ts';
import type { Session } from '../session.ts';
import { answers, checkGroup, type Submission } from '../submit.ts';
import { toTask } from '../task.ts';
import type { Reader } from './feed.ts';
import { Recent } from './recent.ts';

/** An id stands for the run that is stored, or the first to be. */
export type Target = string | Submission;

export interface FollowOptions {
  signal?: AbortSignal;
  /** Gets each task's events, in order and each once. */
  onEvent?: (event: StatusEvent) => void;
}

export interface GroupOptions {
  /** Requests that were just published. The group has not ended until they are recorded too. */
  submissions?: readonly Submission[];
  /** Is called if the group has no task yet. */
  onUnknown?: () => void;
  /** Is asked whenever no task of the group is live. Default: it has ended if it has a task. */
  hasEnded?: () => Promise<boolean>;
}

/** Some tasks, each to the end of one run; or else all that have a tag, through their restarts. */
interface Scope extends FollowOptions, GroupOptions {
  targets?: readonly Target[];
  tag?: string;
  group?: string;
  onListening?: () => void;
}

/** More runs than this do not end within one pause. */
const MOST_MISSED_RUNS = 25;

const idOf = (target: Target): string => (typeof target === 'string' ? target : target.id);

function readerOf(session: Session, scope: Scope, done: () => void, fail: Reader['fail']): Reader {
  const { tag, group, submissions = [], targets = submissions } = scope;
  const open = new Set(targets.map((target) => taskKey(idOf(target), session.store)));
  const unanswered = new Map(
    targets.flatMap((each) => (typeof each === 'string' ? [] : [[taskKey(each.id, session.store), each]])),
  );
  type Given = Pick<History, 'lastSeq' | 'run' | 'state'>;
  const given = tag === EVERY_TASK ? new Recent<Given>() : new Map<string, Given>();
  let isFirstRound = true;

  /** The runs that a restart replaced before all their events were given. */
  async function missedRuns(stored: StoredTask, startedAt: number | undefined): Promise<History[]> {
    const { key, record } = stored;
    const last = given.get(key)?.lastSeq;
    const isBehind =
      last === undefined
        ? startedAt !== undefined && !unanswered.has(key)
        : last < record.lastSeq - record.events.length;
    const runs = isBehind ? await readEarlierRuns(session.store, stored, MOST_MISSED_RUNS) : [];
    return runs.filter(({ endedAt = Infinity }) => last !== undefined || !tag || endedAt > Number(startedAt));
  }

  /** A conflict, a record of a later release or a listener's error ends this follower alone. */
  function orFail<T>(work: () => T): T | void {
    try {
      return work();
    } catch (error) {
      fail(error);
    }
  }

  return {
    tag,
    open,
    fail,

    async list() {
      const keys: string[] = [];
      const tasks = group === undefined ? [] : listSummaries(session.store, { group }, { pageSize: 500 });
      for await (const { id, run, state } of tasks) {
        const key = taskKey(id, session.store);
        if (given.get(key)?.run !== run || given.get(key)?.state !== state) keys.push(key);
      }
      return keys.reverse();
    },

    async take(document, startedAt) {
      const submission = unanswered.get(document.id);
      const stored = orFail(() => fromDocument(document));
      if (!stored) return false;
      const { key, record } = stored;
      if (submission && !orFail(() => answers(toTask(record, session.deployment), submission))) return false;
      const runs = [...(await missedRuns(stored, startedAt)), record];
      // A restart may have taken the task into the group, or out of it.
      const isOurs = (run: History) => group === undefined || groupsOf(run).includes(group);
      const last = given.get(key)?.lastSeq ?? 0;
      unanswered.delete(key);
      given.set(key, { lastSeq: record.lastSeq, run: record.run, state: record.state });
      if (tag !== EVERY_TASK && isOurs(record) && !hasEnded(record)) open.add(key);
      else open.delete(key);
      for (const run of runs.filter(isOurs)) {
        for (const event of run.events.filter(({ seq }) => seq > last)) {
          orFail(() => scope.onEvent?.(wholeEvent(run, event)));
          if (!tag && isTerminal(event.state)) {
            open.delete(key);
            return true;
          }
        }
      }
      return record.lastSeq > last;
    },

    async judge(wasRecheck) {
      if (isFirstRound) scope.onListening?.();
      if (isFirstRound && given.size + open.size === 0) scope.onUnknown?.();
      isFirstRound = false;
      if (tag === EVERY_TASK || open.size > 0) return false;
      if (tag && !(scope.hasEnded ? await scope.hasEnded() : given.size > 0)) return false;
      // A task may have joined the group while its last one was read, so only a listing can tell the end.
      if (tag && !wasRecheck) return true;
      done();
      return false;
    },
  };
}

async function followScope(session: Session, scope: Scope): Promise<void> {
  const signal = AbortSignal.any([session.closed, scope.signal ?? []].flat());
  signal.throwIfAborted();
  await new Promise<void>((resolve, reject) => {
    function leave(): void {
      session.feed.remove(reader);
      signal.removeEventListener('abort', onAbort);
    }
    const fail = (error: unknown) => (leave(), reject(error));
    const onAbort = () => fail(signal.reason);
    const reader: Reader = readerOf(session, scope, () => (leave(), resolve()), fail);
    signal.addEventListener('abort', onAbort);
    session.feed.add(reader);
  });
}

/** Follows tasks to their ends. A `ConflictError` for one stops all. */
export const followAll = (session: Session, targets: readonly Target[], options: FollowOptions = {}) =>
  followScope(session, { ...options, targets });

/** Gives a run's terminal event. */
export function follow(session: Session, target: Target, options: FollowOptions = {}): Promise<StatusEvent> {
  return new Promise((resolve, reject) => {
    function onEvent(event: StatusEvent): void {
      options.onEvent?.(event);
      if (isTerminal(event.state)) resolve(event);
    }
    followAll(session, [target], { ...options, onEvent }).catch(reject);
  });
}

/** Follows each of a group's tasks from the start of its run, until the group has ended. */
export async function followGroup(
  session: Session,
  name: string,
  options: FollowOptions & GroupOptions = {},
): Promise<void> {
  const group = checkGroup(name);
  await followScope(session, { ...options, group, tag: groupTag(group) });
}

/** Follows every task that has a new event, each from the start of its run, until the signal or a failure. */
export const followEverything = (session: Session, options: FollowOptions & Pick<Scope, 'onListening'>) =>
  followScope(session, { ...options, tag: EVERY_TASK });
