import type { Reason } from '../../problem.ts';
import type { Reaction } from '../../rulebook/stages/retry.ts';
import { isShortage, type Failure } from '../failures/kinds.ts';
import { retryPolicy } from '../failures/policy.ts';
import {
  isTry,
  MAX_ATTEMPTS,
  queueDeadline,
  tryNumber,
  waitsInPlace,
  type Attempt,
  type TaskRecord,
} from '../record.ts';
import { MINUTE } from '../schedule.ts';
import { cameAfterFailure } from '../summary.ts';
import { announce, finish } from './announce.ts';
import type { Context } from './context.ts';
import { BRISK_ATTEMPTS, failOver } from './failover.ts';
import { overBudget, queueTimedOut, tooManyAttempts } from './limits.ts';
import { beginAttempt, planAvoiding, replan, storedRequest, whyRefused } from './planning.ts';

/** Failures that the items which never started would meet too. */
const OF_THE_WHOLE_JOB = new Set([
  'mount',
  'invalid-setting',
  'image-pull',
  'permission',
  'org-policy',
  'no-agent',
]);

/** Failures that too little memory or too few vCPUs can cause. */
const OF_A_SMALL_VM = new Set(['out-of-memory', 'vm-lost', 'timeout']);
/** A smaller disk is slower too, and may have no room for the image. */
const OF_A_SMALL_DISK = new Set(['disk-full', 'timeout', 'image-pull']);

function mayBeTooSmall({ rightSized, smallerDisk }: Attempt, { kind, beforeScript }: Failure): boolean {
  return Boolean(
    (rightSized && OF_A_SMALL_VM.has(kind) && !beforeScript) || (smallerDisk && OF_A_SMALL_DISK.has(kind)),
  );
}

/** Whether there is another try, and if a change was wanted and no plan allows it, why. */
type NextTry = { again: true; at?: number } | { again: false; because?: string };

async function adjust(record: TaskRecord, change: TaskRecord['adjust'], wish: string, context: Context) {
  const adjusted = { ...record.adjust, ...change };
  const plan = await planAvoiding(storedRequest(record), { adjust: adjusted, avoid: [] }, context);
  if (!plan.ok) return { again: false, because: `The request allows no ${wish}.` };
  record.adjust = adjusted;
  return { again: true };
}

/** No wait mends a quota that is too small, unless its user set a queueTimeout and may be asking for more. */
export function isWorthWaiting(record: TaskRecord, failure: Failure): boolean {
  if (!failure.quota?.tooSmall) return isShortage(failure);
  return storedRequest(record).request.queueTimeoutSeconds !== undefined;
}

/** Flex-start and reservations wait in place for a VM, but not for a quota that is too small. */
export function withoutVainWait(
  record: TaskRecord,
  attempt: Attempt,
  failure: Failure,
  reaction: Reaction | undefined,
): Reaction | undefined {
  const inVain =
    reaction?.action === 'wait' &&
    waitsInPlace(attempt) &&
    isShortage(failure) &&
    !isWorthWaiting(record, failure);
  return inVain ? { action: attempt.reserved ? 'fail' : 'move' } : reaction;
}

/** Changes later attempts as the reaction asks. */
async function react(
  record: TaskRecord,
  attempt: Attempt,
  failure: Failure,
  reaction: Reaction | undefined,
  context: Context,
): Promise<NextTry> {
  switch (reaction?.action) {
    case 'retry':
      return { again: true };
    case 'wait':
      return { again: true, at: pauseEnd(record, context, reaction.minutes) };
    case 'leave-spot':
      delete record.round?.leftSpot;
      return adjust(record, { provisioning: 'standard' }, 'standard VM to fall back on', context);
    case 'grow-memory': {
      if (!attempt.memoryMib) return { again: false, because: "A template's memory cannot be raised." };
      const memoryMib = Math.ceil(attempt.memoryMib * reaction.factor);
      return adjust(record, { memoryMib }, `VM with ${Math.ceil(memoryMib / 1024)} GiB`, context);
    }
    case 'grow-disk': {
      if (!failure.fullDisk) return { again: false, because: "A template's disk cannot be enlarged." };
      const gib = Math.ceil(failure.fullDisk.gib * reaction.factor);
      return adjust(record, { [failure.fullDisk.size]: gib, fullSize: true }, `disk of ${gib} GiB`, context);
    }
    case 'move': {
      const leftSpot = record.round?.leftSpot;
      if (await failOver(record, attempt, failure, context)) {
        // Batch may give a job up at once, so plans that were tried before come after a pause.
        const isUntried = !record.round || (record.round.leftSpot && !leftSpot);
        const isBrisk = tryNumber(record, attempt) <= BRISK_ATTEMPTS;
        return {
          again: true,
          at: isUntried && isBrisk ? undefined : pauseEnd(record, context, isBrisk ? 5 : undefined),
        };
      }
      if (isWorthWaiting(record, failure)) return { again: true, at: pauseEnd(record, context) };
      return { again: false, because: 'The request allows no other VM.' };
    }
    case 'fail':
    case undefined:
      return { again: false };
  }
}

/** Puts each failed item to the rules, then ends the attempt. `failures` is keyed by the item's place in the request. */
export async function afterFailures(
  record: TaskRecord,
  attempt: Attempt,
  failures: Map<number, Failure>,
  context: Context,
): Promise<void> {
  const ask = retryPolicy(context.rulebook);
  const nextTries = new Map<string, NextTry>();
  for (const [index, failure] of failures) {
    const item = record.items[index];
    if (!item || item.outcome) continue;
    attempt.exitCode ??= failure.exitCode;
    if (mayBeTooSmall(attempt, failure)) {
      // The size was Batchwright's choice, so this failure does not count against the task.
      record.adjust.fullSize = true;
      attempt.reason ??= {
        ...failure.reason,
        fix: 'None is needed: rightSize had lowered its size, and it runs again as it asked.',
      };
      continue;
    }
    item.failures.push({
      kind: failure.kind,
      exitCode: failure.exitCode,
      beforeScript: failure.beforeScript,
    });
    attempt.reason ??= failure.reason;

    const reaction = withoutVainWait(record, attempt, failure, await ask({ record, attempt, failure, item }));
    const key = JSON.stringify([reaction, failure.kind, failure.fullDisk]);
    const nextTry = nextTries.get(key) ?? (await react(record, attempt, failure, reaction, context));
    nextTries.set(key, nextTry);
    if (nextTry.again) {
      if (reaction?.action === 'grow-memory') item.memoryGrowths++;
      if (reaction?.action === 'grow-disk') item.diskGrowths = (item.diskGrowths ?? 0) + 1;
      continue;
    }
    const reason = {
      ...failure.reason,
      message: `${failure.reason.message} ${nextTry.because ?? ''}`.trim(),
    };
    for (const affected of OF_THE_WHOLE_JOB.has(failure.kind) ? record.items : [item]) {
      if (!affected.outcome) Object.assign(affected, { outcome: 'failed', reason });
    }
  }
  const pauses = [...nextTries.values()].flatMap((nextTry) => (nextTry.again ? (nextTry.at ?? []) : []));
  await endAttempt(record, attempt, context, pauses.length > 0 ? Math.max(...pauses) : undefined);
}

export function whyFailed(record: TaskRecord): { reason?: Reason; exitCode?: number } {
  const failed = record.items.filter(({ outcome }) => outcome === 'failed');
  // A skipped item has nothing to mend, so it is named only if no other failed.
  const first = failed.find((item) => !cameAfterFailure(item)) ?? failed[0];
  const [reason, exitCode] = [first?.reason, first?.failures.at(-1)?.exitCode];
  if (!reason || !record.terms.isArray) return { reason, exitCode };
  const message = `${failed.length} of ${record.items.length} items failed. The first: ${reason.message}`;
  const code = cameAfterFailure({ reason }) ? reason.code : 'ITEMS_FAILED';
  return { reason: { code, message, fix: reason.fix }, exitCode };
}

/** Without `minutes`, the attempts that are left are spread so that they last until `queueTimeout`. */
function pauseEnd(record: TaskRecord, { now, deployment }: Context, minutes?: number): number {
  const left = queueDeadline(record, record.queuedSince ?? now) - now;
  const share = minutes ? 0 : left / Math.max(1, MAX_ATTEMPTS - record.attempts.filter(isTry).length);
  return now + Math.min(left, Math.max(share, ((minutes ?? 5) * MINUTE) / deployment.speedUp));
}

/** Closes an attempt whose job can no longer run, and ends the task or begins the next attempt. */
export async function endAttempt(
  record: TaskRecord,
  attempt: Attempt,
  context: Context,
  createAfter?: number,
): Promise<void> {
  attempt.endedAt = context.now;
  if (attempt.exitCode !== 0) attempt.reason ??= attempt.paused?.reason;
  const { reason, exitCode } = attempt;
  if (record.items.every(({ outcome }) => outcome === 'succeeded')) {
    return finish(record, context, 'succeeded', { exitCode: 0 });
  }
  if (record.cancelling) return finish(record, context, 'cancelled', { reason: record.cancelling, exitCode });
  if (record.items.every(({ outcome }) => outcome))
    return finish(record, context, 'failed', whyFailed(record));
  const spent = overBudget(record);
  if (spent) return finish(record, context, 'cancelled', { reason: spent, exitCode });
  // An exit code means that there was a VM, so the wait for one starts afresh.
  if (exitCode !== undefined) record.queuedSince = undefined;
  const limit = queueTimedOut(record, context) ?? tooManyAttempts(record, attempt);
  if (limit) return finish(record, context, 'failed', { reason: limit, exitCode });

  const plan = await replan(record, context);
  if (!plan.ok) return finish(record, context, 'failed', { reason: whyRefused(plan), exitCode });
  // After a slice that has succeeded, nothing is tried again.
  if (exitCode !== 0) announce(record, context, 'retrying', { reason, exitCode });
  beginAttempt(record, plan, context, createAfter);
}
