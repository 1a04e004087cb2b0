import type { JobRef } from '../batch.ts';
import { gateUrl } from '../job/work-bucket.ts';
import { askedBy, type Context } from './decide/context.ts';
import { decide, type Decision, type Observation } from './decide/decide.ts';
import { wakeDependants } from './dependencies.ts';
import { isTerminal, type StatusEvent } from './events.ts';
import { observeGroup } from './groups.ts';
import { observe } from './observe.ts';
import { admitAfter } from './pools/admit.ts';
import type { PoolTerms } from './pools/pool.ts';
import { wholeEvent } from './describe.ts';
import {
  awaitedBy,
  type Terms,
  hasEnded,
  isClosed,
  jobRef,
  liveAttempt,
  unconfirmedJobs,
  type TaskRecord,
} from './record.ts';
import { type Services, servicesOf } from './services.ts';
import { rounds } from './documents.ts';
import { loadTask, saveTask, type StoredTask } from './storage.ts';

/** What the trigger knows that saves a read or a write. */
export interface Hints {
  /** The key of a dependency that just ended. */
  endedKey?: string;
  /** The caller has just written this run's first record, so its new job need not be read. */
  isNew?: boolean;
}

export async function contextOf(services: Services, { kind }: Pick<Terms, 'kind'> = {}): Promise<Context> {
  const [rulebook, shortages, history] = await Promise.all([
    services.rulebooks.active(),
    services.shortages.current(),
    kind?.learns ? services.usage.of(kind.key) : undefined,
  ]);
  return {
    now: services.clock.now(),
    deployment: services.deployment,
    rulebook,
    shortages,
    history,
    jitter: services.random(),
  };
}

export async function publishEvent({ topics, log }: Services, event: StatusEvent): Promise<void> {
  const { taskId, state, seq, attempt, jobName, reason, group } = event;
  await topics.publish('status', JSON.stringify(event), {
    taskId,
    state,
    terminal: String(isTerminal(state)),
  });
  // A team's alert looks for this event. The tasks that fail for their dependency would only repeat it.
  const fails = (state === 'failed' || state === 'rejected') && reason?.code !== 'DEPENDENCY_FAILED';
  const alert = group !== undefined && fails && { event: 'group-failed', group };
  log.info({ taskId, state, seq, attempt, jobName, reason: reason?.code, ...alert }, `Task ${state}`);
}

const differs = (a: TaskRecord, b: TaskRecord) =>
  a.lastSeq !== b.lastSeq ||
  JSON.stringify({ ...a, request: null, job: null }) !== JSON.stringify({ ...b, request: null, job: null });

/** The job whose creation lies between two records. */
function createdJob(before: TaskRecord, after: TaskRecord): JobRef | undefined {
  const attempt = liveAttempt(after);
  return attempt?.created && awaitedBy(before) === 'creation' ? jobRef(attempt) : undefined;
}

/** A handler may have stalled, and created a job that another has given up since. */
async function cancelIfGivenUp({ store, batch }: Services, key: string, job: JobRef): Promise<void> {
  const latest = await loadTask(store, key);
  if (latest && unconfirmedJobs(latest.record).some(({ id }) => id === job.id)) await batch.cancelJob(job);
}

/** A round gives `raced` if another writer came first, and `again` if more may be possible. */
type Outcome = 'done' | 'again' | 'raced';

/** One call of `advance`. */
class Progress {
  readonly #services: Services;
  readonly #hints: Hints;
  task: StoredTask;
  #sentSeq = 0;
  /** A topic that fails must not keep the task from its end, so its error is thrown only afterwards. */
  readonly errors: unknown[] = [];
  /** The pools in which the task has freed room, and the revision of the write that did so. */
  freed?: { pools: PoolTerms[]; since: string };

  constructor(services: Services, task: StoredTask, hints: Hints) {
    this.#services = services;
    this.task = task;
    this.#hints = hints;
    this.#took(task);
  }

  async round(): Promise<Outcome> {
    const services = this.#services;
    if (isClosed(this.task.record)) return 'done';
    await this.#publishUnsent();
    // An earlier release's record gets its places by being written.
    if (this.task.isEarlier && liveAttempt(this.task.record)?.pools)
      return this.#took(await saveTask(services, this.task.record, this.task));
    if (!hasEnded(this.task.record)) return this.#moveOn();

    const { kind } = this.task.record.terms;
    if (kind) services.usage.grew(kind.key);
    await wakeDependants(services, this.task);
    // If this write loses a race, the record stays due and the sweep closes it.
    await saveTask(
      services,
      { ...this.task.record, sentSeq: this.#sentSeq, dependantsWoken: true },
      this.task,
    );
    return 'done';
  }

  async #moveOn(): Promise<Outcome> {
    const before = this.task.record;

    // 1. Observe what the task waits for, and decide.
    const observation = await observe(this.#services, this.task, this.#hints.endedKey);
    const decision = await this.#decide(observation);

    // 2. Store the decision, so that any handler can carry it out.
    if (!(await this.#store(decision))) return 'raced';

    // 3. Go round again if the task now waits for something else.
    const record = { ...decision.record, turn: this.task.record.turn };
    if (this.#canGoOn(before, record)) return 'again';

    // 4. Act on it.
    await this.#publishUnsent();
    if (observation?.of === 'error') throw observation.error;
    const attempt = liveAttempt(record);
    // The cancel comes first, so that a fault of Cloud Storage cannot keep a job spending.
    if (attempt && decision.cancelJob) await this.#services.batch.cancelJob(jobRef(attempt));
    if (attempt && decision.closeGate)
      await this.#services.objects.write(gateUrl(this.#services.deployment, attempt.jobId), '');

    // 5. Mark the events as sent. A submission saves this write, and leaves its event to be published again.
    if (this.#sentSeq > record.sentSeq && !createdJob(before, record))
      await saveTask(this.#services, { ...record, sentSeq: this.#sentSeq }, this.task);
    return 'done';
  }

  async #decide(observation: Observation | undefined): Promise<Decision> {
    const services = this.#services;
    const stored = this.task.record;
    // The group is read last, so that a task whose dependency it cancelled is cancelled too, and has not failed.
    const state = observation?.of === 'job' ? observation.job?.state : undefined;
    const cancelling = stored.cancelling ?? (await observeGroup(services, stored));
    const record = { ...stored, cancelling, sentSeq: this.#sentSeq };
    if (!observation) return { record };
    const context = await contextOf(services, state === 'RUNNING' ? {} : stored.terms);
    return decide(record, observation, askedBy(context, record));
  }

  /** Writes the record if it has changed or was due. False if another writer came first. */
  async #store({ record, shortages = [] }: Decision): Promise<boolean> {
    const services = this.#services;
    const { record: before, dueAt, key } = this.task;
    for (const avoid of shortages) await services.shortages.remember(avoid);
    if (!differs(record, before) && (dueAt ?? 0) > services.clock.now()) return true;

    if (this.#took(await saveTask(services, record, this.task)) === 'raced') {
      const job = createdJob(before, record);
      if (job) await cancelIfGivenUp(services, key, job);
      return false;
    }
    return true;
  }

  #canGoOn(before: TaskRecord, after: TaskRecord): boolean {
    if (hasEnded(after) || after.attempts.length > before.attempts.length) return true;
    // A notification may have come and gone while a new job was not yet recorded. A run's first job is too young.
    if (createdJob(before, after))
      return !this.#hints.isNew || after.attempts.length > 1 || after.cancelling !== undefined;
    // A task that has announced its wait is woken for its place.
    if (awaitedBy(before) === 'place') return after.lastSeq === before.lastSeq && differs(after, before);
    if (after.cancelling && !before.cancelling) return awaitedBy(after) !== 'job';
    if (awaitedBy(before) !== 'dependencies') return false;
    // A member that now waits for another may have missed that one's end.
    const waitsForOther =
      after.terms.pipeline?.followsMembers && after.pending.at(-1) !== before.pending.at(-1);
    return awaitedBy(after) === 'inputs' || (waitsForOther === true && after.pending.length > 0);
  }

  #took(saved: StoredTask | undefined): 'again' | 'raced' {
    this.task = saved ?? this.task;
    if (saved?.freed?.length)
      this.freed = { pools: [...(this.freed?.pools ?? []), ...saved.freed], since: saved.revision };
    return saved ? 'again' : 'raced';
  }

  async #publishUnsent(): Promise<void> {
    const { record } = this.task;
    this.#sentSeq = Math.max(this.#sentSeq, record.sentSeq);
    for (const event of record.events) {
      if (event.seq <= this.#sentSeq || this.errors.length > 0) continue;
      try {
        await publishEvent(this.#services, wholeEvent(record, event));
        this.#sentSeq = event.seq;
      } catch (error) {
        this.errors.push(error);
      }
    }
  }
}

/**
 * Moves a task as far as it can go: observe, decide, write with compare-and-set, then act. Every trigger only
 * calls this, so repeated, late, lost and forged messages need no code of their own.
 */
export async function advance(services: Services, task: StoredTask, hints: Hints = {}): Promise<void> {
  const progress = new Progress(servicesOf(services, task.record.team), task, hints);
  let outcome = 'again';
  for (const _round of rounds(task.key)) {
    const latest = outcome === 'raced' ? await loadTask(services.store, task.key) : progress.task;
    if (!latest) break;
    progress.task = latest;
    outcome = await progress.round();
    if (outcome === 'done') break;
  }
  if (progress.freed) await admitAfter(services, progress.freed.pools, progress.freed.since);
  if (progress.errors.length > 0) throw progress.errors[0];
}
