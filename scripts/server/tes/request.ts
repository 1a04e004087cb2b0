/** A TES task as a request, and back. The server keeps nothing, so the request carries the task as it was sent. */
import { gunzipSync, gzipSync } from 'node:zlib';
import { z } from 'zod';
import type { Task } from '../../../functions/api/task.ts';
import type { Problem } from '../../../functions/problem.ts';
import { withHostPaths } from '../../local/host-files.ts';
import { rcOf, warningsFile } from './cromwell.ts';
import { asFolder, inputsOf, outputsOf, plainly } from './files.ts';
import { merged } from '../../../functions/merged.ts';
import { BACKEND_PARAMETERS, parameterNamed, refuse, resourceFields } from './resources.ts';
import { type SentTask, sentTaskSchema } from './schema.ts';

export const TES_LABEL = ['api', 'tes'] as const;

export interface Translation {
  id: string;
  /** The fields that the flags of `serve` give every task. */
  defaults: Record<string, unknown>;
  /** Whether URLs may name this machine's files. */
  hostFiles: boolean;
  /** The paths of the fields that TES 1.1 does not have. */
  unknown: string[];
}

/** Engines link and move files within these folders, which works only where the whole folder is one mount. */
const WORK_FOLDERS = ['/cromwell-executions', '/mnt/task', '/work', '/tmp'];

/** What Nextflow, Snakemake and Sprocket add to a step's name for each of its tasks. */
const TASKS_OWN_NAME = / \(.*\)$|^snakejob\.|\.[\w-]+\.sh$|(-\d+)*-[A-Za-z0-9]{12}$/gs;

const shortened = (name: string) => name.slice(0, 256).replace(/\p{Cs}$/u, '');

/** An engine runs one command for all its steps, or a new one for each task, so only the name tells a task's kind. */
export function kindOf({ name = '', executors }: SentTask): string | undefined {
  const step = name.slice(0, 1000).replace(TASKS_OWN_NAME, '').trim();
  return step ? shortened(`${step} in ${executors.map(({ image }) => image).join(', ')}`) : undefined;
}

/** Cromwell sends these along, and sees to them itself. */
const ENGINES_OWN = ['internal_path_prefix', 'maxRetries', 'returnCodes'];

/** The task without the backend parameters that nothing here reads, and a warning for each. */
function withKnownParameters(task: SentTask): { known: SentTask; warnings: string[] } {
  const { resources } = task;
  const given = Object.entries(resources?.backend_parameters ?? {});
  if (given.length === 0) return { known: task, warnings: [] };
  const unknown = given.flatMap(([key]) =>
    parameterNamed(key) || ENGINES_OWN.includes(key) ? [] : JSON.stringify(key),
  );
  if (unknown.length > 0 && resources?.backend_parameters_strict) {
    const fix = `Use only ${BACKEND_PARAMETERS.join(', ')}, or leave out backend_parameters_strict.`;
    refuse(
      'resources.backend_parameters',
      `These are not supported: ${unknown.join(', ')}.`,
      fix,
      'UNKNOWN_FIELD',
    );
  }
  const kept = Object.fromEntries(given.filter(([key]) => parameterNamed(key)));
  return {
    known: { ...task, resources: { ...resources, backend_parameters: kept } },
    warnings: unknown.map(
      (key) => `Warning: the backend parameter ${key} is not supported, and has no effect.`,
    ),
  };
}

/** Cromwell keeps a WDL's numbers to itself, so its `gpuType` comes without its `gpuCount`. */
function lostCount(task: SentTask): string[] {
  const names = Object.entries(task.resources?.backend_parameters ?? {}).map(
    ([key, value]) => value && parameterNamed(key),
  );
  return rcOf(task) && names.includes('gpu_type') && !names.includes('gpu_count')
    ? ['Warning: the task gets one GPU, since Cromwell sends only values in quotes. Write gpuCount: "N".']
    : [];
}

/** Cromwell hides a failure in a file, and Sprocket behind `ignore_error`. Retries and sizing need to know of it. */
function containersOf(task: SentTask): Record<string, unknown>[] {
  const rc = rcOf(task);
  const path = (given: string | undefined) => (given ? plainly(given) : undefined);
  return task.executors.map(
    ({ image, command, env, workdir, stdin, stdout, stderr, ignore_error: ignoreError }, at) => ({
      image,
      command,
      env,
      workdir: path(workdir) ?? 'image',
      stdin: path(stdin),
      stdout: path(stdout),
      stderr: path(stderr),
      ignoreError,
      exitCodeFrom: rc?.path ?? (ignoreError && at === task.executors.length - 1 ? 'container' : undefined),
    }),
  );
}

export function toRequest(
  sent: SentTask,
  translation: Translation,
): { request: Record<string, unknown>; warnings: string[] } {
  const { known: task, warnings } = withKnownParameters(sent);
  warnings.push(
    ...lostCount(task),
    ...translation.unknown.map(
      (path) => `Warning: TES 1.1 has no field ${JSON.stringify(path)}, so it has no effect.`,
    ),
  );
  const files = { ...task, ...warningsFile(task, warnings) };
  const [inputs, outputs] = [inputsOf(files, translation.hostFiles), outputsOf(files, translation.hostFiles)];
  const paths = Object.values({ ...inputs, ...outputs }).map(({ path }) => asFolder(path));
  const used = WORK_FOLDERS.filter((folder) => paths.some((path) => path.startsWith(`${folder}/`)));
  const volumes = new Set([
    ...(task.volumes ?? []).map((volume) => volume.replace(/(?<=.)\/$/, '')),
    ...used,
  ]);
  // A large content is in the request already, and the rest repeats itself and so packs well.
  const kept = {
    task: { ...task, inputs: task.inputs?.map((input) => ({ ...input, content: input.content && '-' })) },
    warnings,
  };

  const own = resourceFields(task);
  const { regions: _regions, zones: _zones, ...anywhere } = translation.defaults;
  const request = merged(own.regions || own.zones ? anywhere : translation.defaults, {
    ...own,
    id: translation.id,
    name: shortened(task.name ?? '') || undefined,
    kind: kindOf(task),
    labels: Object.fromEntries([TES_LABEL]),
    containers: containersOf(task),
    volumes: volumes.size > 0 ? [...volumes] : undefined,
    inputs,
    outputs,
    annotations: { tes: gzipSync(JSON.stringify(kept)).toString('base64') },
  });
  return { request, warnings };
}

const carrierSchema = z.object({
  annotations: z.object({ tes: z.string() }),
  inputs: z.record(z.string(), z.object({ content: z.string().optional() })),
});
const keptSchema = z.object({ task: sentTaskSchema, warnings: z.array(z.string()) });

/** The task as it was sent. Undefined if this is no TES task, though someone may have given it the label. */
export function sentTaskOf({ request }: Task): z.infer<typeof keptSchema> | undefined {
  try {
    const { annotations, inputs } = carrierSchema.parse(JSON.parse(request ?? ''));
    const text = gunzipSync(Buffer.from(annotations.tes, 'base64'), { maxOutputLength: 2 ** 22 }).toString();
    const kept = keptSchema.parse(JSON.parse(text));
    for (const [at, input] of kept.task.inputs?.entries() ?? [])
      input.content &&= inputs[`TES_INPUT_${at}`]?.content;
    return kept;
  } catch {
    return undefined;
  }
}

const WORDS: [RegExp, string][] = [
  [/\b(inputs\.)?TES_INPUT_/g, 'inputs.'],
  [/\b(outputs\.)?TES_OUTPUT_(\d+)(_\d+)?/g, 'outputs.$2'],
  [/\bcontainers(?=[.[]\d)/g, 'executors'],
  [/\bresources\.cpus\b/g, 'resources.cpu_cores'],
  [/\bresources\.memory\b/g, 'resources.ram_gb'],
  [/\bresources\.disk\.size\b/g, 'resources.disk_gb'],
  [/\bresources\.disk\.type\b/g, 'resources.backend_parameters.disk_type'],
  [/\bresources\.bootDisk\.size\b/g, 'resources.backend_parameters.boot_disk_gb'],
  [/\bresources\.accelerator\.(type|count)\b/g, 'resources.backend_parameters.gpu_$1'],
  [
    /\bresources\.(machineType|accelerator|cpuPlatform|arch|reservation|provisioning|optimize)\b/g,
    'resources.backend_parameters.$1',
  ],
  // No TES task can set these.
  [/(?<= )(?:retry\.\w*[aA]ttempts|network\.(?:sub)?network|billingProject)\b/g, '$& (by serve --defaults)'],
];

/** A message with the request's fields under their names in TES. */
export function inTesWords(text: string): string {
  return WORDS.reduce((line, [ours, theirs]) => line.replace(ours, theirs), withHostPaths(text));
}

export function asTesProblem({ code, field, message, fix }: Problem): Problem {
  return { code, field: inTesWords(field), message: inTesWords(message), fix: inTesWords(fix) };
}
