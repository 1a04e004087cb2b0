// Sums over tasks' summaries. They take one task at a time, so that no listing has to fit in memory.
import { z } from 'zod';
import { isTerminal, reasonSchema, stateSchema } from '../lifecycle/events.ts';
import { costSoFar } from '../lifecycle/ledger/charges.ts';
import type { Entry } from '../lifecycle/ledger/entries.ts';
import type { Metered } from '../lifecycle/record.ts';
import { cameAfterFailure, type TaskSummary } from '../lifecycle/summary.ts';
import type { Reason } from '../problem.ts';
import { iso } from './task.ts';

const count = z.number();

export const totalsSchema = z.object({
  tasks: count,
  states: z.partialRecord(stateSchema, count).describe('How many tasks are in each state.'),
  skipped: count.describe('How many of the failed tasks never ran, since one before them did not succeed.'),
  items: z
    .object({ total: count, succeeded: count, failed: count, skipped: count })
    .describe('A task that is no array counts as one item. The skipped are among the failed.'),
  vms: count.describe('How many VMs run now.'),
  hourlyUsd: count.describe('What those of them cost whose price is known.'),
  costUsd: count.describe('Of all runs, running jobs included.'),
  unpricedTasks: count.describe('Tasks with a VM of unknown price, which the cost leaves out.'),
  createdAt: z.string().optional(),
  startedAt: z.string().optional(),
  endedAt: z.string().optional().describe('Absent until every task has ended.'),
});

/** Six figures, and never coarser than a hundredth of a cent. */
export const roundUsd = (usd: number): number => Number(usd < 100 ? usd.toPrecision(6) : usd.toFixed(4));

const timeOf = (time: number) => iso(Number.isFinite(time) ? time : undefined);

export class Totals {
  readonly #states: z.infer<typeof totalsSchema>['states'] = {};
  readonly #items = { total: 0, succeeded: 0, failed: 0, skipped: 0 };
  readonly #sums = { tasks: 0, skipped: 0, vms: 0, hourlyUsd: 0, costUsd: 0 };
  readonly #unpriced = new Set<string>();
  readonly #times = { created: Infinity, started: Infinity, ended: -Infinity };

  add(task: TaskSummary): this {
    const {
      state,
      vms = 0,
      items = { total: 1, succeeded: Number(state === 'succeeded'), failed: 0 },
    } = task;
    const [sums, times] = [this.#sums, this.#times];
    this.#states[state] = (this.#states[state] ?? 0) + 1;
    this.#items.total += items.total;
    this.#items.succeeded += items.succeeded;
    this.#items.failed += isTerminal(state) ? items.total - items.succeeded : items.failed;
    sums.tasks++;
    const isSkipped = state === 'failed' && cameAfterFailure(task) && task.attempts === 0;
    if (isSkipped) sums.skipped++;
    this.#items.skipped += isSkipped ? items.total - items.succeeded : (task.items?.skipped ?? 0);
    sums.vms += vms;
    sums.hourlyUsd += vms * (task.vm?.hourlyUsd ?? 0);
    times.created = Math.min(times.created, task.createdAt);
    times.started = Math.min(times.started, task.startedAt ?? Infinity);
    times.ended = Math.max(times.ended, task.endedAt ?? Infinity);
    return this;
  }

  /** Null stands for an unknown price. */
  addCost(taskId: string, usd: number | null): void {
    if (usd === null) this.#unpriced.add(taskId);
    else this.#sums.costUsd += usd;
  }

  result(): z.infer<typeof totalsSchema> {
    const { tasks, skipped, vms, hourlyUsd, costUsd } = this.#sums;
    const { created, started, ended } = this.#times;
    return {
      tasks,
      states: this.#states,
      skipped,
      items: this.#items,
      vms,
      hourlyUsd: roundUsd(hourlyUsd),
      costUsd: roundUsd(costUsd),
      unpricedTasks: this.#unpriced.size,
      createdAt: timeOf(created),
      startedAt: timeOf(started),
      endedAt: timeOf(ended),
    };
  }
}

/** A group's costs: the ledger's, and those of its jobs that are live. */
export class Costs {
  readonly #live = new Map<string, { id: string; spending: Metered }>();

  add({ id, spending }: TaskSummary): void {
    if (spending) this.#live.set(spending.jobId, { id, spending });
  }

  /** Comes after the tasks, so a job that has ended since they were read counts by its entries. */
  async *with(
    entries: AsyncIterable<Entry>,
    now: number,
  ): AsyncGenerator<{ id: string; usd: number | null; step?: string }> {
    for await (const { taskId, jobId, amounts, facets } of entries) {
      this.#live.delete(jobId);
      yield { id: taskId, usd: amounts.costUsd ?? null, step: facets['label:step'] };
    }
    for (const { id, spending } of this.#live.values())
      yield { id, usd: spending.costUsd === null ? null : costSoFar(spending, now) };
  }
}

export const waitSchema = z.object({
  tasks: count,
  id: z.string().describe('The oldest task that waits for this cause.'),
  reason: reasonSchema.describe("That task's reason."),
});

const STARTING: Reason = {
  code: 'STARTING',
  message: 'Batch has its job, and is getting it a VM.',
  fix: 'None is needed. This takes a minute or two.',
};

/** Every task that has yet to run has a cause, so the causes add up to their count. */
export const causeOf = ({ state, reason }: TaskSummary): Reason | undefined =>
  isTerminal(state) || state === 'running' ? reason : (reason ?? STARTING);

/** The tasks that wait, by their reason's code. They are to come newest first. */
export class Waits {
  readonly #byCode = new Map<string, z.infer<typeof waitSchema>>();

  add(task: TaskSummary): void {
    const [{ id, state }, reason] = [task, causeOf(task)];
    if (!reason || isTerminal(state) || state === 'running') return;
    this.#byCode.set(reason.code, { tasks: (this.#byCode.get(reason.code)?.tasks ?? 0) + 1, id, reason });
  }

  result(): z.infer<typeof waitSchema>[] {
    return [...this.#byCode.values()].sort((a, b) => b.tasks - a.tasks);
  }
}
