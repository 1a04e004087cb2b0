// A pipeline's tasks as its present members have them, whatever else their records hold.
import { isTerminal, type TaskState } from '../../lifecycle/events.ts';
import type { StoredMember } from '../../lifecycle/members/member.ts';
import { cameAfterFailure, type TaskSummary } from '../../lifecycle/summary.ts';
import { append } from '../../words.ts';
import { prefixOf } from './joins.ts';

/** A task in its group's counts. `members` are those that it runs. */
export type Counted = TaskSummary & { step: string | null; members?: StoredMember[] };

export class Standing {
  readonly #id: string;
  readonly #byTask = new Map<string, StoredMember[]>();
  readonly members: StoredMember[];
  readonly head: StoredMember | undefined;

  constructor(id: string, all: StoredMember[]) {
    this.#id = id;
    this.head = all.find((member) => member.id === id);
    this.members = all.filter(({ isDropped, step }) => !isDropped && step !== undefined);
    for (const member of this.members)
      if (member.state !== 'unpublished') append(this.#byTask, member.task, member);
  }

  get unpublished(): StoredMember[] {
    return this.members.filter(({ state }) => state === 'unpublished');
  }

  /** Whether the task ran for this pipeline. Those of an earlier release do not say so. */
  owns({ id, pipeline, createdAt }: TaskSummary): boolean {
    const isEarlier =
      (id === this.#id || id.startsWith(`${prefixOf(this.#id)}/`)) &&
      createdAt <= (this.head?.sentAt ?? Infinity);
    return pipeline === undefined ? this.#byTask.has(id) || isEarlier : pipeline === this.#id;
  }

  /** Undefined for a task that runs no present member. */
  take(task: TaskSummary): Counted | undefined {
    const members = this.#byTask.get(task.id);
    if (!members?.[0]) return undefined;
    this.#byTask.delete(task.id);
    const count = (...states: string[]) => members.filter(({ state }) => states.includes(state)).length;
    const [succeeded, failed] = [count('succeeded'), count('failed', 'cancelled')];
    const ended: TaskState =
      failed === 0 ? 'succeeded' : count('failed') > 0 && task.state !== 'cancelled' ? 'failed' : 'cancelled';
    const isAsRecorded = !isTerminal(task.state) || task.state === 'rejected' || count('underWay') > 0;
    const skipped = members.filter(({ failure }) => cameAfterFailure(failure ?? {})).length;
    const [{ item, step }] = members;
    return {
      ...task,
      state: isAsRecorded ? task.state : ended,
      items: item === undefined ? task.items : { total: members.length, succeeded, failed, skipped },
      step: step || null,
      members: item === undefined ? undefined : members,
    };
  }

  /** The tasks whose records have expired, as their members remember them. */
  *forgotten(): Generator<Counted> {
    for (const [id, [{ since: run = 1, sentAt: createdAt = 0, startedAt, endedAt, failure } = {}]] of this
      .#byTask) {
      const times = { createdAt, startedAt, endedAt };
      const costs = { attempts: Number(startedAt !== undefined), costUsd: 0, totalCostUsd: 0 };
      const state = endedAt === undefined ? 'submitted' : 'failed';
      const counted = this.take({
        id,
        run,
        state,
        requestHash: null,
        labels: {},
        reason: failure?.reason,
        ...times,
        ...costs,
      });
      if (counted) yield counted;
    }
  }
}
