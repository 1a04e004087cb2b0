import { isTerminal, type StatusEvent } from '../../functions/api/events.ts';
import type { PipelineChanges, TaskShares } from '../../functions/api/pipelines/changes.ts';
import type { Pipeline } from '../../functions/api/pipelines/pipeline.ts';
import { counted } from '../../functions/words.ts';
import { printable, table } from './output.ts';

const PAUSE_MS = 2000;
const COLUMNS = ['succeeded', 'failed', 'skipped', 'cancelled', 'running', 'waiting'] as const;
type Column = (typeof COLUMNS)[number];
type Counts = Record<Column, number>;

function columnOf({ state, reason }: StatusEvent): Column {
  if (state === 'succeeded' || state === 'cancelled' || state === 'running') return state;
  if (!isTerminal(state)) return 'waiting';
  return reason?.code === 'DEPENDENCY_FAILED' ? 'skipped' : 'failed';
}

/** Counts a pipeline's members by step and state as their tasks' events come. One after a failure is "skipped". */
export class StepProgress {
  readonly #id: string;
  readonly #total: number;
  readonly #steps = new Map<string, Counts>();
  readonly #tasks = new Map<string, { counts: Counts; column: Column; members: number; isPart: boolean }>();
  readonly #toldWaits = new Set<string | undefined>();
  readonly #show: (line: string) => void;
  #shown = '';
  #timer?: NodeJS.Timeout;

  constructor({ id, steps }: Pipeline, show: (line: string) => void) {
    this.#id = id;
    this.#total = steps.reduce((sum, { tasks }) => sum + tasks, 0);
    this.#show = show;
  }

  begin({ steps }: PipelineChanges, tasks: TaskShares): void {
    for (const { name, kept, underWay, toRun } of steps)
      this.#steps.set(name, {
        succeeded: kept,
        failed: 0,
        skipped: 0,
        cancelled: 0,
        running: 0,
        waiting: underWay + toRun.length,
      });
    for (const [id, { step, ...share }] of tasks) {
      const counts = this.#steps.get(step);
      if (counts) this.#tasks.set(id, { counts, column: 'waiting', ...share });
    }
  }

  knows(taskId: string): boolean {
    return this.#tasks.has(taskId);
  }

  /** True if the event is worth telling by itself: a failure, a retry, or the first wait of its kind. */
  hear(event: StatusEvent): boolean {
    const task = this.#tasks.get(event.taskId);
    if (!task || event.state === 'conflict') return event.state === 'conflict' || event.state === 'rejected';
    const { counts, members } = task;
    const items = task.isPart ? event.items : undefined;
    // A part that was under way may have rows that are no longer its own.
    const skips = items?.failures.filter(({ reason }) => reason.code === 'DEPENDENCY_FAILED').length ?? 0;
    const strays = items ? Math.min(items.total - members, skips) : 0;
    const succeeded = items ? Math.max(members - items.failed + strays, 0) : 0;
    const skipped = Math.min(skips - strays, members - succeeded);
    counts[task.column] -= members;
    counts.succeeded += succeeded;
    counts.skipped += skipped;
    counts[(task.column = columnOf(event))] += task.members = members - succeeded - skipped;
    // A step's end is shown at once, but after the event that ends it.
    if (counts.running + counts.waiting === 0) queueMicrotask(() => this.flush());
    this.#timer ??= setTimeout(() => this.flush(), PAUSE_MS).unref();
    if (event.state !== 'waiting') return task.column === 'failed' || event.state === 'retrying';
    return this.#toldWaits.size < this.#toldWaits.add(event.reason?.code).size;
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const steps = [...this.#steps].map(([name, counts]) => {
      const states = COLUMNS.filter((column) => counts[column] > 0).map(
        (column) => `${counts[column]} ${column}`,
      );
      return `${name || 'rows'}: ${states.join(', ') || 'none'}`;
    });
    const line = steps.join(' | ');
    if (line !== this.#shown) this.#show((this.#shown = line));
  }

  table(): string {
    const columns = COLUMNS.filter((column) =>
      [...this.#steps.values()].some((counts) => counts[column] > 0),
    );
    const rows = [...this.#steps].map(([name, counts]) => [
      name,
      ...columns.map((column) => counts[column] || '-'),
    ]);
    return table(['STEP', ...columns.map((column) => column.toUpperCase())], rows);
  }

  verdict(): string {
    const succeeded = [...this.#steps.values()].reduce((sum, counts) => sum + counts.succeeded, 0);
    return `${printable(this.#id)}: ${succeeded} of ${counted(this.#total, 'task')} succeeded.`;
  }
}
