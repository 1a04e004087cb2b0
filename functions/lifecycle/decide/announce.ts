import type { Reason } from '../../problem.ts';
import { clip } from '../../request/scalars.ts';
import type { ItemResults, TaskState } from '../events.ts';
import type { TERMINAL_STATES } from '../../states.ts';
import { describeJob } from '../describe.ts';
import { totalCost, type StoredEvent, type TaskRecord } from '../record.ts';
import { combinedFiles, combinedUsage } from '../usage.ts';
import type { Context } from './context.ts';
import { storedRequest } from './planning.ts';

type Details = Omit<StoredEvent, 'run' | 'seq' | 'state' | 'time'>;

/** Changes the state and adds its event, so that one write stores both. */
export function announce(
  record: TaskRecord,
  context: Context,
  state: TaskState,
  details: Details = {},
): void {
  const attempt = record.attempts.at(-1);
  record.state = state;
  record.events.push({
    run: record.run,
    seq: ++record.lastSeq,
    state,
    time: new Date(context.now).toISOString(),
    ...(attempt?.created && describeJob(attempt, context.deployment)),
    ...details,
  });
}

function itemResults(record: TaskRecord, why?: Reason): ItemResults {
  const notFinished: Reason = {
    code: 'NOT_FINISHED',
    message: `The task ended before this item did. ${clip(why?.message ?? '', 200)}`.trim(),
    fix: "See the task's own reason.",
  };
  const sent = storedRequest(record).request.array;
  const failures = record.items.flatMap(({ outcome, failures: earlier, reason }, index) => {
    if (outcome === 'succeeded') return [];
    const labels = sent?.[index]?.labels ?? {};
    const gaveUp = outcome === 'failed' && reason;
    return gaveUp
      ? { index, labels, exitCode: earlier.at(-1)?.exitCode, reason }
      : { index, labels, reason: notFinished };
  });
  const total = record.items.length;
  return { total, succeeded: total - failures.length, failed: failures.length, failures };
}

/** The run's one terminal event. */
export function finish(
  record: TaskRecord,
  context: Context,
  state: (typeof TERMINAL_STATES)[number],
  details: Details = {},
): void {
  const { isArray, outputs } = record.terms;
  announce(record, context, state, {
    costUsd: totalCost(record),
    usage: combinedUsage(record.items.map(({ usage }) => usage)),
    files: combinedFiles(record.items.map(({ files }) => files)),
    notes: record.resultNotes,
    ...(state === 'succeeded' && Object.keys(outputs).length > 0 && { outputs }),
    ...(isArray && { items: itemResults(record, details.reason) }),
    ...details,
  });
  record.resultNotes = undefined;
  record.endedAt = context.now;
  record.job = null;
}
