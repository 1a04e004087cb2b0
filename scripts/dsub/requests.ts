/** A dsub job as requests of one group. */
import {
  commonLabels,
  type Pipeline,
  type RequestWithId,
  soleStep,
} from '../../functions/api/pipelines/pipeline.ts';
import { certainErrors, WILDCARD, type RequestInput } from '../../functions/api/submit.ts';
import { asLabel } from '../../functions/label.ts';
import { UserError } from '../../functions/problem.ts';
import type { DsubFlags } from './flags.ts';
import { localUrl } from './local.ts';
import { parametersOf, withNames, type Parameter, type TaskRow } from './parameters.ts';
import { ATTEMPT, DATA, dataPath, LOGS, wrapScript, type UserScript } from './script.ts';
import { describeProblem, inFlags } from './words.ts';

export const DEFAULT_IMAGE = 'ubuntu:22.04';
/** dsub prints this in place of an id when it starts nothing. */
export const NO_JOB = 'NO_JOB';

export interface DsubJob {
  id: string;
  name: string;
  user: string;
  script: UserScript;
}

export interface DsubTask {
  request: RequestWithId;
  /** Its row in `--tasks`. */
  number?: number;
  /** The URLs that `--skip` looks for. A folder's ends in a slash. */
  outputs: string[];
}

/** A fix may name a size with its unit. */
const gigabytes = (size: string | undefined) => size?.replace(/\d$/, '$& GB');

function resourcesOf(flags: DsubFlags): RequestInput['resources'] {
  const { machineType, minCores, minRam, acceleratorType, acceleratorCount, bootDiskSize, bootDiskImage } =
    flags;
  if (acceleratorCount && !acceleratorType)
    throw new UserError('--accelerator-count needs --accelerator-type.');
  const accelerator =
    acceleratorType && acceleratorCount !== 0
      ? { type: acceleratorType, count: acceleratorCount ?? 1 }
      : undefined;
  // A task that names only its machine or its GPUs gets the whole VM.
  const unsized =
    machineType !== undefined || (accelerator && minCores === undefined && minRam === undefined);
  return {
    machineType,
    cpus: minCores ?? (unsized ? undefined : 1),
    memory: gigabytes(minRam ?? (unsized ? undefined : '3.75')),
    cpuPlatform: flags.cpuPlatform,
    accelerator,
    installGpuDrivers: flags.installGpuDrivers,
    disk: { size: gigabytes(flags.diskSize), type: flags.diskType },
    bootDisk:
      bootDiskSize || bootDiskImage ? { size: gigabytes(bootDiskSize), image: bootDiskImage } : undefined,
    provisioning: flags.preemptible ? 'spot' : flags.preemptible === 0 ? 'standard' : undefined,
  };
}

/** dsub counts a preemption among the retries. Here each has a count of its own. */
function retryOf({ retries, preemptible }: DsubFlags): RequestInput['retry'] {
  if (preemptible === true)
    return { attempts: retries, spotAttempts: (retries ?? 0) + 1, onDemandFallback: false };
  if (preemptible) return { attempts: retries, spotAttempts: preemptible, onDemandFallback: true };
  return retries === undefined ? undefined : { attempts: retries };
}

/** The fields that are the same for every task of the job. */
function sharedFields(flags: DsubFlags, job: DsubJob, mounts: [string, string][]): Omit<RequestInput, 'id'> {
  const { regions, zones, location, network, subnetwork, usePrivateAddress: privateAddress } = flags;
  const after = flags.after?.filter((id) => id !== NO_JOB);
  return {
    name: job.name,
    group: job.id,
    image: flags.image ?? DEFAULT_IMAGE,
    script: wrapScript(job.script, mounts, flags.logging !== undefined),
    volumes: [DATA],
    mounts: mounts.length > 0 ? Object.fromEntries(mounts) : undefined,
    resources: resourcesOf(flags),
    regions: regions ?? (zones || location === undefined ? undefined : [location]),
    zones,
    network: network || subnetwork || privateAddress ? { network, subnetwork, privateAddress } : undefined,
    serviceAccount: flags.serviceAccount,
    billingProject: flags.userProject,
    timeout: flags.timeout?.replace(/^([\d.]+)w$/, (_, weeks: string) => `${Number(weeks) * 7}d`),
    retry: retryOf(flags),
    after: after?.length ? after : undefined,
  };
}

/** The folder of a task's logs, and within it their names less the endings. */
function logsOf({ logging: given, retries, provider }: DsubFlags, job: DsubJob, task?: number) {
  if (given === undefined) return undefined;
  const logging = provider === 'local' ? localUrl(given) : given;
  const named = logging.endsWith('.log') ? logging.slice(0, -'.log'.length) : undefined;
  const suffix = `${task ? '.{task-id}' : ''}${retries ? `.${ATTEMPT}` : ''}`;
  const template = named?.includes('{')
    ? named
    : (named ?? `${logging.replace(/\/$/, '')}/{job-id}`) + suffix;
  const values = new Map([
    ['{job-id}', job.id],
    ['{job-name}', job.name],
    ['{user-id}', job.user],
    ['{task-id}', String(task ?? 'task')],
    [ATTEMPT, ATTEMPT],
  ]);
  const stem = template.replace(/\{[^{}]*\}/g, (placeholder) => {
    const value = values.get(placeholder);
    if (value !== undefined) return value;
    throw new UserError(`--logging: ${placeholder} is unknown. Use ${[...values.keys()].join(', ')}.`);
  });
  const cut = stem.lastIndexOf('/', stem.includes(ATTEMPT) ? stem.indexOf(ATTEMPT) : Infinity) + 1;
  return { url: stem.slice(0, cut), name: stem.slice(cut) };
}

function fileOf({ flag, name, value }: Parameter, place: string): { url: string; path: string } {
  const path = dataPath(flag.startsWith('input') ? 'input' : 'output', value);
  if (flag === 'output-recursive' && WILDCARD.test(value))
    throw new UserError(
      `${place}--${flag} ${name}: ${value} has a wildcard. Name the folder without *, ? or […].`,
    );
  if (flag.endsWith('recursive')) return { url: value.replace(/\/?$/, '/'), path };
  if (value.endsWith('/')) {
    throw new UserError(
      `${place}--${flag} ${name}: ${value} is a folder. Use --${flag}-recursive, or end it with *.`,
    );
  }
  return { url: value, path };
}

/** Throws a `UserError`, in dsub's terms, for the first task that is sure to be refused. */
export function tasksOf(flags: DsubFlags, job: DsubJob, rows: TaskRow[]): DsubTask[] {
  const located = (each: Parameter) =>
    flags.provider === 'local' && !/^(env|label)$/.test(each.flag)
      ? { ...each, value: localUrl(each.value) }
      : each;
  const common = withNames(parametersOf(flags).map(located), '');
  const mounts = common.flatMap(({ flag, name, value }): [string, string][] =>
    flag === 'mount' ? [[name, value]] : [],
  );
  const shared = sharedFields(flags, job, mounts);

  function taskOf({ number, place, parameters }: TaskRow): DsubTask {
    const all = withNames([...common, ...withNames(parameters.map(located), place)], place);
    const isFile = ({ flag }: Parameter) => flag.includes('put');
    const values = (keep: (parameter: Parameter) => boolean) =>
      Object.fromEntries(all.filter(keep).map(({ name, value }) => [name, value]));
    const files = (kind: string) =>
      Object.fromEntries(
        all
          .filter(({ flag, value }) => flag.startsWith(kind) && value)
          .map((each) => [each.name, fileOf(each, place)]),
      );
    const outputs = files('output');
    const logs = logsOf(flags, job, number);
    const request = {
      id: number ? `${job.id}/${number}` : job.id,
      ...shared,
      env: {
        TMPDIR: `${DATA}/tmp`,
        ...(logs && { DSUB_LOG: logs.name }),
        // A file with no URL leaves its variable empty.
        ...values((each) => each.flag === 'env' || (isFile(each) && !each.value)),
      },
      inputs: files('input'),
      outputs: { ...outputs, ...(logs && { DSUB_LOGS: { url: logs.url, path: LOGS, onFailure: true } }) },
      labels: {
        'job-id': asLabel(job.id),
        'job-name': asLabel(job.name),
        'user-id': asLabel(job.user),
        ...(number && { 'task-id': String(number) }),
        ...values(({ flag }) => flag === 'label'),
      },
    };
    const problems = certainErrors(JSON.parse(JSON.stringify(request)));
    if (problems.length > 0)
      throw new UserError(problems.map((each) => place + describeProblem(each)).join('\n'));
    return { request, number, outputs: Object.values(outputs).map(({ url }) => url) };
  }

  // A mistake in the flags is not blamed on the first row.
  taskOf({ place: '', parameters: [] });
  return rows.map(taskOf);
}

/** With `--tasks`, a job is a pipeline of one step, whose members are the rows. */
export function pipelineOf({ id }: DsubJob, tasks: DsubTask[]): Pipeline {
  const step = soleStep(tasks.length);
  const members = tasks.map(({ request, number: row }) => ({
    id: request.id,
    step,
    values: {},
    after: [],
    request,
    row,
    line: row,
  }));
  return {
    id,
    kind: 'dsub',
    group: { name: id },
    steps: [step],
    waves: [members],
    joinFields: { group: id, ...commonLabels(members) },
    notes: [],
    unit: 'row',
    locate(some, errors, problems) {
      for (const error of errors) {
        const [inPart = '', index = 0] = /^array\.(\d+)\./.exec(error.field) ?? [];
        problems.add(
          inFlags({ ...error, field: error.field.slice(inPart.length) }),
          some[Number(index)]?.row,
        );
      }
    },
  };
}
