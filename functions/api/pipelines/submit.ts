// Submits a pipeline, a sheet or a dsub job. Submitting one again resumes it.
import { z } from 'zod';
import { taskKey } from '../../job/job-id.ts';
import { holderOf, type StoredMember } from '../../lifecycle/members/member.ts';
import { readGroupLimits } from '../../lifecycle/pools/status.ts';
import { TASKS } from '../../lifecycle/queries.ts';
import { readSummary } from '../../lifecycle/storage.ts';
import { UserError } from '../../problem.ts';
import { quote } from '../../request/scalars.ts';
import { chunksOf, counted, listed, unique } from '../../words.ts';
import { ConflictError, RequestError } from '../errors.ts';
import { deployedSettings } from '../deployed-settings.ts';
import type { PlanSettings } from '../plan.ts';
import { type VmUse, vmUseOf } from '../prices.ts';
import type { Publisher } from '../session.ts';
import { budgetSpent } from '../verdict.ts';
import { changesOf, type PipelineChanges, sharesOf, type TaskShares } from './changes.ts';
import { type History, readHistory } from './history.ts';
import { headOver, type Launch, launchesOf } from './launches.ts';
import type { Member, Pipeline } from './pipeline.ts';
import { planLaunches } from './plan.ts';
import { publicationOf } from './publication.ts';
import { publish } from './publish.ts';
import { namedIn, outputsOf, resume } from './resume.ts';
import { isRecord } from '../../is-record.ts';
import { ownerLabelsOf, whyNotJoin } from '../../lifecycle/owners.ts';
import { planTask } from '../../planner/plan.ts';

export const resumeOptionsSchema = z.object({
  dryRun: z.boolean().optional().describe('Only says what would run.'),
  rerunFailed: z.boolean().optional().describe('Keeps every success, though its request has changed.'),
  redo: z
    .array(z.string())
    .readonly()
    .optional()
    .describe('Samples or steps to run again though they succeeded, or "all".'),
});
export type ResumeOptions = z.infer<typeof resumeOptionsSchema>;

export interface SubmitOptions extends ResumeOptions {
  /** What a person typed, which an interrupted submission asks for again. */
  command?: string;
  /** Leaves it to the functions to refuse each task, which saves planning twice where they are in this process. */
  isUnchecked?: boolean;
  /** Hears what will run, before anything is published. */
  onDecided?: (changes: PipelineChanges, tasks: TaskShares) => void;
  onProgress?: (what: 'checked' | 'published', total: number) => void;
}

function conflict({ id }: Pipeline, message: string, fix: string, code = 'ID_IN_USE'): ConflictError {
  return new ConflictError(id, { code, message: `${message} Nothing was changed.`, fix });
}

/** A `redo` that was interrupted goes on: what it has already had run is not named again. */
function redoOf({ head }: History, names: readonly string[]): { names: string[]; since: number } | undefined {
  const earlier = head?.state === 'unpublished' ? head.submission?.redo : undefined;
  if (names.length === 0) return undefined;
  const isSame = earlier && earlier.names.toSorted().join('\n') === names.toSorted().join('\n');
  return isSame ? earlier : { names: [...names], since: Infinity };
}

/** A job that is under way is never stopped or overwritten for a submission. */
function checkRunning(pipeline: Pipeline, history: History, toRun: Member[], dropped: StoredMember[]): void {
  const isRunning = (member?: StoredMember) =>
    history.live.get((member && holderOf(member)) ?? '') === 'running';
  const runningDrops = dropped.filter(isRunning);
  // A member that returns counts on files that a dropped one may be about to write over.
  const isReturning = ({ id }: Member) => history.members.get(id)?.isDropped;
  const writers = runningDrops.length > 0 ? [...toRun, ...pipeline.waves.flat().filter(isReturning)] : [];
  const written = new Set(writers.flatMap((member) => Object.values(outputsOf(pipeline, member))));
  const busy = unique(
    [
      ...toRun.map(({ id }) => history.members.get(id)).filter(isRunning),
      ...runningDrops.filter(({ outputs = {} }) => Object.values(outputs).some((url) => written.has(url))),
      // An earlier release's task would not tell its member how it ended.
      ...[...history.members.values()].filter(
        ({ document, state }) => !document && state === 'underWay' && toRun.length > 0,
      ),
    ].flatMap((member) => (member && holderOf(member)) ?? []),
  );
  if (busy.length === 0) return;
  const message = `${counted(busy.length, 'task')} would have to end first: ${listed(busy.map(quote), 'and', 5)}.`;
  throw conflict(pipeline, message, 'Wait for them or cancel them, and submit again.');
}

/** Its steps may differ in their labels, so it is another's only if none of them has the stored value. */
async function checkOwner(
  session: Publisher,
  pipeline: Pipeline,
  { rulebook, ...options }: Required<PlanSettings>,
): Promise<void> {
  const members = pipeline.waves.flat().filter(({ step }) => step);
  // A rule may give the label, which a plan shows.
  const plan = await planTask(members[0]?.request, rulebook, { ...options, brief: true });
  const labels = [plan.ok && plan.request.labels, ...members.map(({ request }) => request.labels)].filter(
    isRecord,
  );
  const names = ownerLabelsOf(rulebook, pipeline.group, labels);
  for (const group of unique([pipeline.id, pipeline.group.name])) {
    const reason = await whyNotJoin(session.store, names, group, labels);
    if (reason) throw conflict(pipeline, reason.message, reason.fix, reason.code);
  }
}

async function checkBudget({ store, clock }: Publisher, pipeline: Pipeline): Promise<void> {
  const { name, maxCostUsd } = pipeline.group;
  const spent = maxCostUsd && (await readGroupLimits(store, name, clock.now()))?.spentUsd;
  if (!maxCostUsd || !spent || spent < maxCostUsd) return;
  const { code, message, fix } = budgetSpent(maxCostUsd, spent);
  throw conflict(pipeline, message, fix, code);
}

/** A submission's number is the `run` of all that it publishes, so it is above that of every task that it replaces. */
async function numberFor(
  { store }: Publisher,
  pipeline: Pipeline,
  history: History,
  ids: string[],
): Promise<number> {
  let highest = Math.max(history.head?.markedIn ?? 0, (pipeline.run ?? 1) - 1);
  for (const chunk of history.mayRead ? chunksOf(ids, 200) : []) {
    for (const task of (
      await store.getMany(
        TASKS,
        chunk.map((id) => taskKey(id, store)),
      )
    ).flatMap((each) => (each ? readSummary(each) : []))) {
      const owner =
        task.pipeline ??
        (history.members.has(task.id) || (task.isJoin && history.adopts) ? pipeline.id : undefined);
      if (task.requestHash !== null && owner !== pipeline.id) {
        const message = `${quote(task.id)} is a task that is not of this ${pipeline.kind === 'sheet' ? 'sheet' : 'pipeline'}, and is ${task.state}.`;
        throw conflict(pipeline, message, 'Use a new id.');
      }
      highest = Math.max(highest, task.run);
    }
  }
  return highest + 1;
}

function notesOn({ live }: History, dropped: StoredMember[]): string[] {
  const leaving = dropped.filter(({ isDropped, step }) => !isDropped && step !== undefined);
  const running = unique(
    leaving.flatMap(({ task, state }) => (state === 'underWay' && live.get(task) === 'running' ? task : [])),
  );
  const unmarked = leaving.flatMap(({ since, state, outputs = {} }) =>
    since === 0 && state === 'succeeded' ? Object.values(outputs) : [],
  );
  return [
    leaving.length > 0 &&
      `No longer a part of it: ${listed(
        leaving.map(({ id, row }) => (row ? `the former row ${row}` : quote(id))),
        'and',
        3,
      )}.`,
    running.length > 0 && `Their jobs run on, unless you cancel ${listed(running.map(quote), 'and', 3)}.`,
    unmarked.length > 0 &&
      `An earlier release wrote ${listed(unmarked, 'and', 3)}, so a folder or pattern cannot tell them from other files. Move them, or read by from.`,
  ].filter((note) => note !== false);
}

async function planAll(
  settings: PlanSettings,
  pipeline: Pipeline,
  launches: Launch[],
  options: SubmitOptions,
): Promise<Map<Launch, VmUse>> {
  const uses = new Map<Launch, VmUse>();
  const errors = await planLaunches(pipeline, launches, settings, (launch, plan) => {
    uses.set(launch, vmUseOf(plan));
    options.onProgress?.('checked', launches.length);
  });
  if (errors.length > 0) throw new RequestError(errors);
  return uses;
}

/**
 * Works out what is to run and why, plans it by the deployment's rules, and publishes it. It may be interrupted
 * anywhere. Throws a `RequestError` for what the rules refuse, and a `ConflictError` for what is in the way.
 */
export async function submitPipeline(
  session: Publisher,
  pipeline: Pipeline,
  options: SubmitOptions = {},
): Promise<PipelineChanges> {
  // 1. Read what is stored, and decide what runs.
  const history = await readHistory(session.store, pipeline);
  const settings = history.mayRead && (await deployedSettings(session));
  if (settings) await checkOwner(session, pipeline, settings);
  const { head, members, live } = history;
  const redo = redoOf(history, options.redo ?? []);
  const named = namedIn(pipeline, redo?.names ?? []);
  if (pipeline.kind === 'sheet' && members.size === 0 && !head && (redo || options.rerunFailed)) {
    throw new UserError(
      `No sheet was submitted as ${quote(pipeline.id)}, so there is nothing to rerun. ` +
        "If the task or a row has changed since, put the id that submit printed in the task's `id`.",
    );
  }
  const { causes, notes } = await resume(session, pipeline, {
    members,
    live,
    isRedone: (member) => named.has(member) && (members.get(member.id)?.since ?? 0) < (redo?.since ?? 0),
    keepsSuccesses: options.rerunFailed,
  });
  const present = new Map(pipeline.waves.flat().map((member) => [member.id, member]));
  const dropped = [...members.values()].filter(({ id }) => !present.has(id));
  const toRun = [...causes.keys()].filter(({ step }) => step);
  checkRunning(pipeline, history, toRun, dropped);
  if (toRun.length > 0 && members.size > 0) await checkBudget(session, pipeline);

  // 2. Pack it into tasks, under a head that waits for them and for those that are under way.
  const packed = await launchesOf(pipeline, (member) => causes.has(member), history.parts);
  const launches = packed.waves.flat();
  const staying = [...present.values()].flatMap((member) =>
    causes.has(member) ? [] : (members.get(member.id) ?? []),
  );
  const awaited = [
    // A part that goes on may fail for a row that is no longer its own.
    ...staying.flatMap(({ state, step, id }) => (state === 'underWay' && step !== undefined ? id : [])),
    ...launches.flatMap(({ id, members: [first] }) => (first?.step ? id : [])),
  ];
  const joins = headOver(pipeline, unique(awaited));
  const all = [...launches, ...joins];
  const run = await numberFor(
    session,
    pipeline,
    history,
    all.map(({ id }) => id),
  );

  // 3. Plan it, and say what will run.
  const uses =
    settings && !options.isUnchecked
      ? await planAll(settings, pipeline, all, options)
      : new Map<Launch, VmUse>();
  const changes = changesOf(pipeline, {
    run,
    causes,
    staying,
    launches,
    uses,
    notes: [...packed.notes, ...notes, ...notesOn(history, dropped)],
  });
  options.onDecided?.(changes, sharesOf(launches, staying));
  if (options.dryRun) return changes;

  // 4. Publish it.
  const { kind } = pipeline;
  const about = {
    kind,
    parts: packed.parts,
    command: options.command,
    adopts: history.adopts,
    redo: redo && { ...redo, since: Math.min(redo.since, run) },
  };
  const waves = [...packed.waves, ...joins.map((join) => [join])];
  const publication = await publicationOf(pipeline, history, {
    run,
    causes,
    waves,
    about,
    now: session.clock.now(),
  });
  if (publication)
    await publish(session, publication, history, () => options.onProgress?.('published', all.length));
  return changes;
}
