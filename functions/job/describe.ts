/** Writes the runner's description of a job, and of each of its items. */
import { codeHash } from '../request/code.ts';
import { present } from '../request/scalars.ts';
import { containersOf, type Item, type TaskRequest } from '../request/types.ts';
import type { Checkpoints } from './checkpoints.ts';
import { hasNodes, shellOf } from './containers.ts';
import type { Description, ItemDescription } from './description.ts';
import { keepsLast, mountedPath } from './files.ts';
import type { Layout } from './paths.ts';
import { LENT_SHELL } from './places.ts';
import type { JobItem } from './variables.ts';
import type { JobOptions, JobPlan } from './vm.ts';
import { fromFolder, type Handover, stampName } from './manifest.ts';

/** Only an input of several files is arranged by its path, so the others' stay out of the job. */
function describeHandover({ manifest, url, paths }: Handover): ItemDescription['handovers'] {
  const several = Object.entries(paths).filter(([input, path]) => path.startsWith(`${fromFolder(input)}/`));
  return [{ ...present({ manifest, url }), paths: Object.fromEntries(several) }];
}

function describeItem({ inputs, outputs }: Item, checkpoints?: string, handover?: Handover): ItemDescription {
  return {
    ...(Object.keys(inputs).length > 0 && { inputs }),
    ...(Object.keys(outputs).length > 0 && { outputs }),
    ...present({ checkpoints, handovers: handover && describeHandover(handover) }),
  };
}

/** The items that the job runs, in the order of Batch's task index. A task that is no array has none. */
export function itemsOf(
  { array, outputs }: TaskRequest,
  options: JobOptions,
  checkpoints?: Checkpoints,
): JobItem[] {
  return (array ? (options.items ?? [...array.keys()]) : []).map((index) => {
    const item = array?.[index];
    if (!item) throw new RangeError(`The request has no item ${index}.`);
    const own = Object.values({ ...outputs, ...item.outputs }).some(keepsLast) && { item: index };
    const handover = options.itemHandovers?.[index];
    const description = { ...describeItem(item, checkpoints?.names[index], handover), ...own };
    return { index, item, description };
  });
}

export function describeJob(
  plan: JobPlan,
  options: JobOptions,
  { folders, emptyFiles }: Layout,
  checkpoints?: Checkpoints,
): Description {
  const { request } = plan;
  const { array, billingProject, code } = request;
  const containers = containersOf(request);
  const shells = containers.map((container) => shellOf(container, plan));
  return {
    workBucket: options.deployment.workBucket,
    jobId: options.jobId,
    ...present({
      billingProject,
      code: code && codeHash(code),
      pipeline: request.pipeline && stampName(request.pipeline.id, options.deployment),
    }),
    ...describeItem(request, array ? undefined : checkpoints?.names[0], options.handover),
    containers: containers.map(({ script, ignoreError, exitCodeFrom }, position) => ({
      ...present({ script, ignoreError, exitCodeFrom }),
      supervised: shells[position] !== undefined,
    })),
    mounts: Object.entries(request.mounts).map(([name, mount]) => ({
      name,
      path: mountedPath(name, mount),
      ...mount,
    })),
    folders,
    emptyFiles,
    hasGate: options.hasGate || undefined,
    hasNodes: hasNodes(request),
    rightSized: plan.rightSized !== undefined,
    lendsShell: shells.includes(LENT_SHELL),
    sharesCheckpoints: array !== undefined && !options.memberIds,
  };
}
