// The mistakes that lie between fields.
import type { Problem } from '../problem.ts';
import { problemAt } from './fields.ts';
import { sourceOf, urlsOf } from './files.ts';
import { fullImage, isGoogleImage } from './images.ts';
import { isRecord } from '../is-record.ts';
import { Mistake, quote } from './scalars.ts';
import { isOneObject } from '../storage/urls.ts';
import type { Given } from './types.ts';
import { urlMistake, urlsIn } from './urls.ts';

export const VARIABLE_KINDS = ['env', 'secrets', 'inputs', 'outputs', 'mounts'] as const;
export const JOIN_FIELDS: ReadonlySet<string> = new Set([
  'id',
  'run',
  'rerun',
  'group',
  'name',
  'labels',
  'annotations',
  'after',
  'pipeline',
  'queueTimeout',
]);
/** A VM takes 61 labels, and two are Batchwright's. */
const MAX_LABELS = 59;

const conflict = (path: PropertyKey[], message: string, fix: string) =>
  problemAt(path, new Mistake(message, fix, 'CONFLICTING_FIELDS'));
const missing = (path: string[], fix: string) =>
  problemAt(path, new Mistake('is missing', fix, 'MISSING_FIELD'));

function* repeatedVariables(given: Given): Generator<Problem> {
  const shared = new Map<string, string>();
  for (const [index, holder] of [given, ...(given.array ?? [])].entries()) {
    const own = index === 0 ? shared : new Map<string, string>();
    const variables: Given = holder;
    for (const kind of VARIABLE_KINDS) {
      for (const name of Object.keys(variables[kind] ?? {})) {
        const other = own.get(name) ?? shared.get(name) ?? kind;
        if (other === kind) own.set(name, kind);
        else {
          const path = index === 0 ? [kind, name] : ['array', index - 1, kind, name];
          yield conflict(
            path,
            `is also in ${other}, and a variable holds one value`,
            'Rename one of the two.',
          );
        }
      }
    }
  }
}

/** Items may share a folder or a pattern, whose files their scripts name. */
function* overwrittenOutputs({ array = [], outputs = {} }: Given): Generator<Problem> {
  const writers = new Map<string, number>();
  const reported = new Set<string>();
  for (const [index, item] of array.entries()) {
    for (const [name, url] of Object.entries(urlsOf({ ...outputs, ...item.outputs }))) {
      const first = writers.get(url) ?? index;
      writers.set(url, first);
      if (first === index || !isOneObject(url) || reported.has(url)) continue;
      reported.add(url);
      const path = Object.hasOwn(item.outputs, name) ? ['array', index, 'outputs', name] : ['outputs', name];
      const fix = 'Give each item an output of its own, or name a folder, ending in /.';
      yield conflict(path, `is ${quote(url)}, which several items would write over one another`, fix);
    }
  }
}

function* containerConflicts(given: Given): Generator<Problem> {
  const { containers, registry, array = [] } = given;
  if (!containers) return;
  for (const name of ['image', 'script', 'command'] as const) {
    if (given[name]) yield conflict([name], 'cannot go with containers', 'Move it into each container.');
  }
  const hosts = new Set(
    containers.flatMap(({ image }) => (isGoogleImage(image) ? [] : fullImage(image).registry)),
  );
  if (registry && hosts.size > 1) {
    const message = `has one password, which would be sent to each of ${[...hosts].join(', ')}`;
    yield conflict(['registry'], message, 'Keep the images in one registry, or in Artifact Registry.');
  }
  const taken = new Map(
    [given, ...array].flatMap((holder: Given) =>
      VARIABLE_KINDS.flatMap((kind) =>
        kind === 'env' ? [] : Object.keys(holder[kind] ?? {}).map((name) => [name, kind] as const),
      ),
    ),
  );
  for (const [index, { env = {} }] of containers.entries()) {
    for (const name of Object.keys(env).filter((each) => taken.has(each))) {
      const message = `is also in ${taken.get(name)}, and a variable holds one value`;
      yield conflict(['containers', index, 'env', name], message, 'Rename one of the two.');
    }
  }
}

function* mistypedUrls(given: Given): Generator<Problem> {
  const variables = new Set([given, ...(given.array ?? [])].flatMap(({ env = {} }) => Object.keys(env)));
  for (const { path, url, written } of urlsIn(given)) {
    const mistake = urlMistake(url, written, (name) => variables.has(name));
    if (mistake) yield problemAt(path, mistake);
  }
}

function* pipelineConflicts({ pipeline, array, after, inputs }: Given): Generator<Problem> {
  const holders = [{ inputs: pipeline ? {} : inputs }, ...(array ?? [])];
  for (const [index, holder] of holders.entries()) {
    for (const [name] of Object.entries(holder.inputs ?? {}).filter(([, file]) => sourceOf(file))) {
      const path = [...(index ? ['array', index - 1] : []), 'inputs', name, 'from'];
      yield conflict(path, "goes only in the inputs of a pipeline's step", 'Give a URL.');
    }
  }
  const { items, waits } = pipeline ?? {};
  const fitsArray =
    (!items || items.length === array?.length) &&
    (!waits || (waits.length === items?.length && !pipeline?.after));
  if (!fitsArray || (after && (pipeline?.after ?? waits)))
    yield conflict(['pipeline'], 'does not fit the array, or after', 'Remove it: submit sets it.');
}

/** What holds for any part of a request, defaults too. */
export function* contradictions(given: Given): Generator<Problem> {
  if (given.script && given.command)
    yield conflict(['command'], 'cannot go with script', 'Keep one of the two.');
  if (given.regions && given.zones) {
    yield conflict(
      ['zones'],
      'cannot go with regions',
      'Keep one. A zone such as "us-east1-*" is a whole region.',
    );
  }
  if (given.array && (given.nodes ?? 1) > 1) {
    yield conflict(
      ['nodes'],
      'cannot go with array',
      'Submit each item as a task of its own, or remove nodes.',
    );
  }
  const { nodes = 1, group: { parallelism = Infinity } = {} } = given;
  if (nodes > parallelism) {
    const message = `is ${nodes}, but group.parallelism lets only ${parallelism} VMs run at once`;
    yield conflict(['nodes'], message, `Raise group.parallelism to ${nodes}, or use fewer nodes.`);
  }
  if (given.id !== undefined && given.after?.includes(given.id)) {
    yield conflict(['after'], "names the task's own id, so it would wait for ever", 'Remove that id.');
  }
  const labels = Object.keys(given.labels ?? {}).length;
  if (labels > MAX_LABELS) {
    const message = `has ${labels} entries, and a VM has room for ${MAX_LABELS}`;
    yield problemAt(['labels'], new Mistake(message, `Remove ${labels - MAX_LABELS}.`, 'TOO_MANY'));
  }
  yield* pipelineConflicts(given);
  yield* containerConflicts(given);
  yield* repeatedVariables(given);
  yield* mistypedUrls(given);
  yield* overwrittenOutputs(given);
}

/** What a whole request lacks. `tried` tells whether a field was given, but could not be read. */
export function* omissions(given: Given, tried: (field: string) => boolean): Generator<Problem> {
  const listed = given.containers || tried('containers');
  const runs = given.script || given.command || listed || ['script', 'command', 'scriptFile'].some(tried);
  if (!runs && (given.after || given.pipeline || tried('after'))) {
    const says = (value: unknown) => !isRecord(value) || Object.keys(value).length > 0;
    const idle = Object.entries(given).filter(([name, value]) => !JOIN_FIELDS.has(name) && says(value));
    if (idle.length > 0) {
      yield missing(
        ['script'],
        `Add script or command. For a join, remove ${idle.map(([name]) => name).join(', ')}.`,
      );
    }
    return;
  }
  if (!given.image && !listed && !tried('image'))
    yield missing(['image'], 'Name a container image, such as "ubuntu:24.04".');
  if (!runs) yield missing(['script'], 'Add script, such as "echo hello", or command, a list of arguments.');
  if (given.resources?.disk && !given.resources.disk.size && !tried('resources.disk')) {
    yield missing(['resources', 'disk', 'size'], 'Give a size, such as "200 GB".');
  }
  if (given.parallelism && !given.array && !tried('array')) {
    yield conflict(['parallelism'], 'has no array to limit', 'Add array, or remove parallelism.');
  }
}
