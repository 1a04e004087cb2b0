import { z } from 'zod';
import { code } from './code.ts';
import { containers, programShape } from './containers.ts';
import { containerPath, inputs, mounts, outputs } from './files.ts';
import * as names from './names.ts';
import { amount, duration } from './quantities.ts';
import { resources } from './resources.ts';
import {
  atMost,
  checkCharacters,
  choice,
  flag,
  objectOf,
  listOf,
  matching,
  Mistake,
  optional,
  present,
  reading,
  numeric,
  verbatim,
  wholeNumber,
} from './scalars.ts';
import { annotations, env, itemLabels, labels, secrets } from './variables.ts';

export const MAX_ITEMS = 200;
export const MAX_AFTER = 1000;
export const MAX_ID_LENGTH = 256;

function readId(id: string | number): string | Mistake {
  if (typeof id === 'number') {
    return Number.isSafeInteger(id)
      ? String(id)
      : new Mistake('is not a small whole number', 'Put it in quotes.');
  }
  // Neither Firestore nor Pub/Sub's attributes can hold such an id.
  if (/\p{Cs}/u.test(id)) return checkCharacters(id);
  const length = id.length > MAX_ID_LENGTH ? Array.from(id).length : id.length;
  if (length > 0 && length <= MAX_ID_LENGTH) return id;
  return new Mistake(`has ${length} characters`, `Use 1 to ${MAX_ID_LENGTH}.`);
}

export const taskId = reading(z.union([z.string(), z.number()], 'text'), readId);
export const runNumber = wholeNumber(1, Number.MAX_SAFE_INTEGER);

const regionKey = reading(z.string(), (key) =>
  /^[a-z]+-[a-z]+\d+$/i.test(key)
    ? key.toLowerCase()
    : new Mistake('is not a region', 'Use a name such as us-central1.'),
);

const networkShape = {
  network: optional(names.networkName, "A network's name or path."),
  subnetwork: optional(
    z.union(
      [names.subnetworkName, z.record(regionKey, names.subnetworkName)],
      'a name, or a name for each region',
    ),
    "A subnetwork's name or path, or one for each region.",
  ),
  project: optional(names.project, "A shared VPC's host project."),
  privateAddress: optional(flag, 'Gives the VM no external address.'),
  tags: optional(atMost(names.networkTags, 64, 'Give fewer tags.'), 'Network tags for firewall rules.'),
};

const exitCode = numeric("an exit code from 1 to 255, or one of Batch's from 50000 to 59999", (text) =>
  /^([1-9]\d{0,2}|5\d{4})$/.test(text) && (text.length > 3 || Number(text) < 256) ? Number(text) : undefined,
);

const retryShape = {
  // With the first, that makes the 50 attempts that a run may have.
  attempts: optional(wholeNumber(0, 49), "Further tries after the script's own failure. Default: 0."),
  exitCodes: optional(listOf(exitCode, 'a list of exit codes'), 'Only these failures are tried again.'),
  spotAttempts: optional(wholeNumber(0, 50), 'Preemptions before the task leaves Spot. Default: 3.'),
  onDemandFallback: optional(
    flag,
    'Whether it then runs on demand, as it also does after stock-outs. Default: true.',
  ),
  memoryAttempts: optional(wholeNumber(0, 49), 'Tries with twice the memory. Default: 2.'),
  diskAttempts: optional(wholeNumber(0, 49), 'Tries with twice the disk. Default: 2.'),
};

const registryShape = {
  // Batch would read a secret's path here too, unseen by the rules on secrets.
  username: matching(/^(?!projects\/)[!-~]{1,256}$/, "the name of the registry's user, as plain text"),
  passwordSecret: verbatim(names.readSecret).describe('The secret that holds the password or token.'),
};

const itemShape = {
  env: optional(env, 'Variables. Values stay text.'),
  inputs: optional(inputs, "Variable name to a gs:// object, folder/ or pattern*. It holds the copy's path."),
  outputs: optional(outputs, 'Variable name to a gs:// object, folder/ or pattern*. Uploaded on success.'),
  labels: optional(itemLabels, 'Shown in events only.'),
};

export const item = objectOf(itemShape).transform((given) => ({
  env: {},
  inputs: {},
  outputs: {},
  labels: {},
  ...given,
}));

const items = reading(z.array(item, 'a list of items, each with env, inputs, outputs or labels'), (list) =>
  list.length > 0 ? list : new Mistake('is an empty list', 'Give at least one item, or leave it out.'),
);

const givenId = reading(taskId, (id) => (id.includes('\0') ? checkCharacters(id) : id));

const groupShape = {
  name: givenId.describe('Tasks of one name are followed, cancelled and costed together.'),
  parallelism: optional(wholeNumber(1, 100_000), 'The most VMs at once, over the whole group.'),
  maxCostUsd: optional(
    amount('US dollars above zero, such as 50'),
    'The most that the whole group may cost.',
  ),
};

const group = z.union(
  [
    z.strictObject(groupShape).transform(({ name, ...limits }) => ({ name, ...present(limits) })),
    givenId.transform((name): { name: string; parallelism?: never; maxCostUsd?: never } => ({ name })),
  ],
  'a name, or {"name": …, "parallelism": …, "maxCostUsd": …}',
);

const ids = atMost(z.array(taskId, 'a list of ids'), MAX_AFTER, 'Submit the pipeline or the sheet itself.');

const waitsShape = {
  after: optional(ids, 'The members that it waits for.'),
  sources: optional(
    z.record(z.string(), ids, 'ids for each input'),
    'For each input, the members that write it.',
  ),
};

const pipelineShape = {
  id: givenId.describe("The pipeline's, the sheet's or the dsub job's id."),
  since: runNumber.describe('The submission that had it run.'),
  items: optional(ids, "In a part, each item's member."),
  ...waitsShape,
  waits: optional(
    z.array(z.strictObject(waitsShape, '{"after": …}').transform(present), 'a list'),
    "In a part, each item's after and sources.",
  ),
  allowFailures: optional(flag, 'It starts though some of them failed.'),
};

const shape = {
  image: optional(names.image, 'The container image.'),
  ...programShape,
  code: optional(code, "A folder, from this file's own. The script starts in a copy of it."),
  id: optional(givenId, 'The same id never starts a second job. Default: the message id.'),
  resources: optional(resources, 'What the VM must have; for an array or nodes, each VM.'),
  run: optional(runNumber, 'A higher number restarts an id that ended without success. Default: 1.'),
  rerun: optional(
    choice(['all', 'unfinished']),
    'With a higher run, replaces a success too. unfinished keeps the items that succeeded and are unchanged.',
  ),
  group: optional(group, 'A name, or {name, parallelism, maxCostUsd}.'),
  name: optional(
    verbatim((name) => (name.length <= 256 ? name : new Mistake('is too long', 'Use up to 256 characters.'))),
    "For people. A tidied form starts the job's id.",
  ),
  kind: optional(
    givenId,
    'Tasks of one kind learn from one another. Default: those of one image and script.',
  ),
  ...itemShape,
  labels: optional(labels, 'Put on the job and its VMs, and echoed in events.'),
  annotations: optional(annotations, 'Any text, kept with the request as it was sent.'),
  secrets: optional(secrets, "Variable name to a Secret Manager secret's name, or a version's path."),
  mounts: optional(mounts, 'Variable name to a gs:// folder or an nfs:// share, or to {url, writable}.'),
  checkpoints: optional(flag, 'Gives the task a folder that outlasts its VMs. Default: false.'),
  registry: optional(
    z.strictObject(registryShape, '{"username": …, "passwordSecret": …}'),
    "Signs in to a registry that is not Google's.",
  ),
  containers: optional(
    containers,
    'In place of image with script or command: run in order, over the same files.',
  ),
  volumes: optional(
    atMost(listOf(containerPath, 'a list of absolute paths'), 100, 'Name a folder that holds several.'),
    'Folders on the working disk that the containers share. They start empty.',
  ),
  billingProject: optional(names.project, 'Pays for requester-pays buckets.'),
  regions: optional(
    names.places('regions', 'us-central1 or europe-*'),
    "Where it may run. Default: the deployment's region.",
  ),
  zones: optional(
    names.places('zones', 'us-central1-a or us-east1-*'),
    'Where it may run, in place of regions.',
  ),
  network: optional(objectOf(networkShape), "Default: the deployment's network."),
  serviceAccount: optional(names.serviceAccount, 'Refused unless a rule allows that account.'),
  timeout: optional(
    duration('Give at most "14d". Longer work can go on from its checkpoints.'),
    "Limit on one attempt's running time. Default: 7d.",
  ),
  queueTimeout: optional(
    duration('Give at most "14d".'),
    'Limit on a wait for capacity, or for an id in after to be published. Default: 24h.',
  ),
  maxHourlyUsd: optional(
    amount('US dollars above zero, such as 2.5'),
    'No attempt gets a dearer VM. It counts all nodes.',
  ),
  maxCostUsd: optional(
    amount('US dollars above zero, such as 100'),
    'Cancels the task once it has cost this.',
  ),
  retry: optional(objectOf(retryShape), 'What follows a failure.'),
  array: optional(
    atMost(items, MAX_ITEMS, 'Split it into several tasks, or submit the items as the rows of a sheet.'),
    `Up to ${MAX_ITEMS} items, run as one Batch job.`,
  ),
  parallelism: optional(wholeNumber(1, 5000), "How many of an array's items may run at once."),
  nodes: optional(wholeNumber(1, 1000), 'Runs the script on this many VMs at once, in one zone. Default: 1.'),
  after: optional(
    atMost(listOf(taskId, 'a list of ids'), MAX_AFTER, 'Wait for joins: requests with only an id and after.'),
    'Ids of the tasks that must succeed first. With nothing to run, the request is a join.',
  ),
  pipeline: optional(
    z
      .strictObject(pipelineShape, '{"id": …, "since": …}')
      .transform(({ id, since, ...rest }) => ({ id, since, ...present(rest) })),
    'Set by submit: the members of a pipeline, a sheet or a dsub job that the task runs.',
  ),
};

export const requestSchema = objectOf(shape);

/** A request in a file, which may also name its script's file and its editor's schema. */
export function requestFileSchema(): z.ZodType {
  return z.strictObject({
    $schema: z.string().optional(),
    scriptFile: optional(z.string(), "A script's path, from this file's folder."),
    ...shape,
  });
}

/** Each object within a schema, by its path without list positions and variable names. */
function* objectsIn(schema: z.core.$ZodType, path: string): Generator<[string, string[]]> {
  if (schema instanceof z.ZodObject) {
    const own: z.core.$ZodShape = schema.shape;
    yield [path, Object.keys(own)];
    for (const [name, field] of Object.entries(own)) yield* objectsIn(field, path ? `${path}.${name}` : name);
  } else if (schema instanceof z.ZodUnion) {
    for (const option of schema.options) yield* objectsIn(option, path);
  } else if (schema instanceof z.ZodPipe) yield* objectsIn(schema.in, path);
  else if (schema instanceof z.ZodRecord) yield* objectsIn(schema.valueType, path);
  else if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable || schema instanceof z.ZodArray)
    yield* objectsIn(schema.unwrap(), path);
}

let fields: ReadonlyMap<string, readonly string[]> | undefined;

/** The names of the fields of each object in a request. */
export function fieldsByPath(): ReadonlyMap<string, readonly string[]> {
  return (fields ??= new Map(objectsIn(requestSchema, '')));
}
