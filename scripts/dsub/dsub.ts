/** `batchwright dsub`. Standard output gets only the job's id, or with `--dry-run` the requests. */
import { randomBytes } from 'node:crypto';
import { basename } from 'node:path';
import { defaultNetworkFor } from '../../functions/api/default-network.ts';
import { RequestError } from '../../functions/api/errors.ts';
import { isTerminal, type StatusEvent } from '../../functions/api/events.ts';
import { followAll, type Target } from '../../functions/api/follow/follow.ts';
import { getTask } from '../../functions/api/get.ts';
import type { PipelineChanges, TaskShares } from '../../functions/api/pipelines/changes.ts';
import { plainLaunchesOf, plainRequestOf } from '../../functions/api/pipelines/launches.ts';
import { submitPipeline } from '../../functions/api/pipelines/submit.ts';
import { waitFor } from '../../functions/api/whole.ts';
import { poll, pollTask, type Session } from '../../functions/api/session.ts';
import { checkId, submit, type Submission } from '../../functions/api/submit.ts';
import { asLabel } from '../../functions/label.ts';
import type { Billing, Objects } from '../../functions/ports.ts';
import { UserError } from '../../functions/problem.ts';
import { byBucket, objectsAtAll } from '../../functions/storage/many.ts';
import { counted } from '../../functions/words.ts';
import { readText } from '../files/text.ts';
import { describeEvent } from '../local/describe-events.ts';
import { drained, formatProblems, print, printable, printError, printJson } from '../terminal/output.ts';
import { ownUser } from './lookup.ts';
import type { DsubFlags } from './flags.ts';
import { keepRows, localRows } from './local.ts';
import { check, settingsFor } from './check.ts';
import { readTaskRows } from './parameters.ts';
import { DEFAULT_IMAGE, NO_JOB, pipelineOf, tasksOf, type DsubJob, type DsubTask } from './requests.ts';
import type { UserScript } from './script.ts';
import { describeProblem, inDsubWords } from './words.ts';

/** A job that was submitted a moment ago may take this long to be recorded. */
const RECORDED_WITHIN_MS = 30_000;

async function scriptOf(
  { command, script, name }: DsubFlags,
  read: (path: string) => Promise<string>,
): Promise<UserScript> {
  if (command?.trim() && script === undefined) {
    const [, firstWord = 'command'] = /^[ \t]*(?!#)[^\w\s]*(?:\S*\/)?(\w[\w.-]*)/m.exec(command) ?? [];
    return {
      name: name?.match(/\w[\w.-]*/g)?.join('-') ?? firstWord,
      text: `#!/usr/bin/env bash\n${command}`,
    };
  }
  if (!script || command !== undefined) throw new UserError('Give one of --command and --script.');
  const text = (await read(script)).replaceAll('\r\n', '\n').replace(/^\s+(?=#!)/, '');
  if (!text.trim()) throw new UserError(`--script: ${script} is empty.`);
  return { name: basename(script), text };
}

function jobOf(flags: DsubFlags, script: UserScript): DsubJob {
  const name = flags.name ?? (flags.script ? script.name.replace(/(?<=.)\.[^.]*$/, '') : script.name);
  const user = flags.user ?? ownUser();
  const time = new Date().toISOString().slice(2, 19).replace(/[-:]/g, '').replace('T', '-');
  const random = randomBytes(16).toString('hex');
  const readable = `${asLabel(name).slice(0, 10)}--${asLabel(user).slice(0, 24)}--${time}-${random.slice(0, 6)}`;
  return { id: flags.uniqueJobId ? `j${random.slice(1)}` : readable, name, user, script };
}

/** A task with no outputs has nothing to show that it ran, so it is never skipped. */
async function withoutFinished(tasks: DsubTask[], objects: Objects, billing: Billing): Promise<DsubTask[]> {
  const missing = new Set(tasks.flatMap(({ outputs }) => outputs));
  for (const urls of byBucket(missing).values()) {
    for await (const [, found] of objectsAtAll(objects, urls, billing))
      for (const url of found) missing.delete(url);
  }
  const left = tasks.filter(({ outputs }) => outputs.length === 0 || outputs.some((url) => missing.has(url)));
  if (left.length < tasks.length)
    printError(`Skipped ${counted(tasks.length - left.length, 'task')} whose outputs exist.`);
  return left;
}

async function localJobSucceeded(id: string): Promise<boolean> {
  const statuses = new Set((await localRows({ jobs: [id] })).map(({ status }) => status));
  if (statuses.size === 1 && statuses.has('SUCCESS')) return true;
  printError(
    `--after: ${printable(id)} ${statuses.size > 0 ? 'did not succeed' : 'is no job of this machine'}.`,
  );
  return false;
}

async function earlierJobsSucceed(session: Session, { after = [], provider }: DsubFlags): Promise<boolean> {
  for (const id of after.filter((each) => each !== NO_JOB).map(checkId)) {
    if (provider === 'local') {
      if (await localJobSucceeded(id)) continue;
      return false;
    }
    printError(`Waiting for ${printable(id)}.`);
    if (!(await poll(session, () => getTask(session, id), Boolean, RECORDED_WITHIN_MS))) {
      printError(`--after: there is no job ${printable(id)}.`);
      return false;
    }
    const end = await waitFor(session, id);
    if (end.state === 'succeeded') continue;
    printError(inDsubWords(describeEvent(end, new Set())));
    return false;
  }
  return true;
}

/** A script asks dstat next, and takes a job that is not yet recorded for one that has ended. */
async function isAccepted(session: Session, { id }: Submission): Promise<boolean> {
  // A publisher need not be a reader.
  const task = await pollTask(session, id, () => true, 12 * session.recheckMs).catch(() => null);
  if (task === undefined) {
    printError(
      'The functions have not taken the job yet, so dstat and ddel do not see it. It runs once they do, ' +
        `unless you run \`batchwright cancel ${id}\`. \`batchwright doctor\` looks for the cause.`,
    );
    return false;
  }
  const refusal = task?.events.find(({ state }) => state === 'rejected');
  for (const problem of refusal?.errors ?? []) printError(describeProblem(problem));
  return !refusal;
}

async function allSucceed(
  session: Session,
  targets: Target[],
  shares: TaskShares,
  summary?: boolean,
): Promise<boolean> {
  const notes = new Set<string>();
  const rows = (id: string) => shares.get(id)?.members ?? 1;
  const total = targets.reduce((sum, each) => sum + rows(typeof each === 'string' ? each : each.id), 0);
  const ends = { succeeded: 0, other: 0 };
  const count = () =>
    `${ends.succeeded} of ${total} succeeded${ends.other ? `, and ${ends.other} did not` : ''}.`;
  function onEvent(event: StatusEvent): void {
    const { taskId, state, items } = event;
    const asTask = (_: string, item: string) => `  Task ${shares.get(taskId)?.lines?.[Number(item)]}:`;
    if (!summary || (isTerminal(state) && state !== 'succeeded'))
      printError(inDsubWords(describeEvent(event, notes)).replace(/^ {2}array\.(\d+):/gm, asTask));
    if (!isTerminal(state)) return;
    const succeeded = items?.succeeded ?? (state === 'succeeded' ? rows(taskId) : 0);
    ends.succeeded += succeeded;
    ends.other += rows(taskId) - succeeded;
    if (summary) printError(count());
  }
  await followAll(session, targets, { onEvent });
  if (!summary) printError(count());
  return ends.succeeded === total;
}

/** Gives the exit status. */
export async function dsub(flags: DsubFlags, session: Session): Promise<number> {
  try {
    if (flags.summary && !flags.wait) throw new UserError('--summary needs --wait.');
    if (flags.provider !== 'local' && (flags.buckets || flags.containers))
      throw new UserError('--buckets and --containers need --provider local.');
    return await runJob(flags, session);
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    printError(`The job is rejected.\n${formatProblems(error.errors)}`);
    return 1;
  }
}

async function runJob(flags: DsubFlags, session: Session): Promise<number> {
  const { objects } = session;
  const billing = { userProject: flags.userProject };
  async function read(path: string): Promise<string> {
    if (!path.startsWith('gs://')) return readText(path);
    const data = await objects.read(path, billing);
    if (!data) throw new UserError(`Cannot read ${path}: no such object.`);
    return readText(path, Buffer.from(data));
  }

  const job = jobOf(flags, await scriptOf(flags, read));
  const [file, ...range] = flags.tasks ?? [];
  const rows =
    file === undefined ? [{ place: '', parameters: [] }] : readTaskRows(await read(file), file, range);
  const isLocal = flags.provider === 'local';
  const settings = settingsFor(session, flags);
  // A local job's `--after` names jobs of earlier processes.
  const own = isLocal ? { ...flags, after: undefined } : flags;
  const mayLackNetwork = flags.usePrivateAddress && !flags.network && !flags.subnetwork;
  const [sample] = mayLackNetwork ? tasksOf(own, job, rows.slice(0, 1)) : [];
  const network = sample && (await defaultNetworkFor(sample.request, await settings()));
  const all = tasksOf({ ...own, ...network }, job, rows);
  if (flags.image === undefined) printError(`Note: without --image, tasks run in ${DEFAULT_IMAGE}.`);
  if (flags.acceleratorType && flags.acceleratorCount === 0)
    printError('Note: with --accelerator-count 0, tasks get no GPU.');

  const mayStart = flags.dryRun || (await earlierJobsSucceed(session, flags));
  const tasks = !mayStart ? [] : flags.skip ? await withoutFinished(all, objects, billing) : all;
  const [first] = tasks;
  if (!first) {
    if (!flags.dryRun) print(NO_JOB);
    return mayStart ? 0 : 1;
  }
  const pipeline = file === undefined ? undefined : pipelineOf(job, tasks);
  if (flags.dryRun) {
    if (!pipeline) printJson(first.request);
    for (const launch of pipeline ? await plainLaunchesOf(pipeline) : []) {
      printJson(pipeline && plainRequestOf(pipeline, launch));
      await drained();
    }
  }
  // A pipeline is planned as it is submitted.
  if (flags.dryRun || !pipeline) await check(pipeline ?? pipelineOf(job, tasks), await settings());
  if (flags.dryRun) return 0;

  let shares: TaskShares = new Map();
  const onDecided = ({ notes }: PipelineChanges, decided: TaskShares) => {
    shares = decided;
    for (const note of notes) printError(`Note: ${printable(note)}`);
  };
  if (pipeline) await submitPipeline(session, pipeline, { onDecided });
  const alone = pipeline ? undefined : await submit(session, first.request);
  print(job.id);
  const next = isLocal
    ? 'They run on this machine, to their end.'
    : "`batchwright dstat`, `ddel`, `status` and `logs` take the job's id.";
  printError(`Submitted ${counted(tasks.length, 'task')}. ${next}`);
  if (!flags.wait && !isLocal) return !alone || (await isAccepted(session, alone)) ? 0 : 1;
  const ok = await allSucceed(session, alone ? [alone] : [...shares.keys()], shares, flags.summary);
  if (isLocal) await keepRows(session, job.id);
  return ok ? 0 : 1;
}
