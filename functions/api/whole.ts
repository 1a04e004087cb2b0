// Follows whatever an id names to its end.
import { PassThrough } from 'node:stream';
import { isTerminal, type StatusEvent } from '../lifecycle/events.ts';
import {
  follow,
  followEverything,
  followGroup,
  type FollowOptions,
  type GroupOptions,
  type Target,
} from './follow/follow.ts';
import { getTask, lastEventOf } from './get.ts';
import { getGroup, type GroupSummary } from './group.ts';
import { whatIs } from './named.ts';
import type { Session } from './session.ts';
import { failedItems } from './task.ts';

/** Follows a group until it has ended, or was left incomplete, and sums it up. */
export function waitForGroup(
  session: Session,
  name: string,
  options: FollowOptions & GroupOptions = {},
): Promise<GroupSummary> {
  return new Promise((resolve, reject) => {
    let summary: GroupSummary | undefined;
    // Judging reads every member, so a verdict stands until there is an event, or for a while.
    let standsUntil = 0;
    function onEvent(event: StatusEvent): void {
      standsUntil = 0;
      options.onEvent?.(event);
    }
    async function hasEnded(): Promise<boolean> {
      if (performance.now() >= standsUntil) {
        const start = performance.now();
        summary = await getGroup(session, name);
        standsUntil = performance.now() + Math.max(2 * session.recheckMs, 10 * (performance.now() - start));
      }
      return summary?.ended ?? false;
    }
    followGroup(session, name, { ...options, onEvent, hasEnded }).then(
      () => summary && resolve(summary),
      reject,
    );
  });
}

/** Gives the terminal event of a task, of the whole that an id names, or of a part as it is for one item. */
export async function waitFor(
  session: Session,
  target: Target,
  options: FollowOptions = {},
): Promise<StatusEvent> {
  if (typeof target !== 'string') return follow(session, target, options);
  const { group, id = target, item } = await whatIs(session, target);
  if (group === undefined) {
    const last = await follow(session, id, options);
    if (item === undefined || !last.items) return last;
    const own = failedItems(last).find(({ index }) => index === item);
    return {
      ...last,
      state: own ? last.state : 'succeeded',
      reason: own?.reason,
      exitCode: own ? own.exitCode : 0,
    };
  }
  // The head's own end may be an earlier submission's, so the whole's is told once it is known.
  const onEvent = (event: StatusEvent) =>
    (event.taskId === id && isTerminal(event.state)) || options.onEvent?.(event);
  await waitForGroup(session, group, { ...options, onEvent });
  const task = await getTask(session, id);
  const last = task ? lastEventOf(task) : await follow(session, id, options);
  options.onEvent?.(last);
  return last;
}

/** Follows several to their ends. The first failure stops the rest. */
export async function waitForAll(
  session: Session,
  targets: readonly Target[],
  options: FollowOptions = {},
): Promise<StatusEvent[]> {
  const failure = new AbortController();
  const signal = AbortSignal.any([failure.signal, options.signal ?? []].flat());
  const distinct = new Map(
    targets.map((target) => [typeof target === 'string' ? target : target.id, target]),
  );
  try {
    return await Promise.all(
      Array.from(distinct.values(), (target) => waitFor(session, target, { ...options, signal })),
    );
  } finally {
    failure.abort();
  }
}

/** The events of these tasks, or of a group's, until all have ended; with none, of every task. */
export async function* events(
  session: Session,
  targets: readonly Target[] | ({ group: string } & GroupOptions) | undefined,
  signal?: AbortSignal,
): AsyncGenerator<StatusEvent, void> {
  const left = new AbortController();
  const queue = new PassThrough({ objectMode: true });
  const options = {
    signal: AbortSignal.any([left.signal, signal ?? []].flat()),
    onEvent: (event: StatusEvent) => void queue.write(event),
  };
  const work = !targets
    ? followEverything(session, options)
    : 'group' in targets
      ? waitForGroup(session, targets.group, { ...targets, ...options })
      : waitForAll(session, targets, options);
  const stopped = Promise.allSettled([work]).then(() => queue.end());
  try {
    for await (const event of queue as AsyncIterable<StatusEvent>) {
      signal?.throwIfAborted();
      yield event;
    }
    await work;
  } finally {
    left.abort();
    await stopped;
  }
}
