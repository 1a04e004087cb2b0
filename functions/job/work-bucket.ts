/** Where things lie in the work bucket. No other file spells these names. */
import type { Deployment } from '../deployment.ts';
import { keyOfJob, taskKey } from './job-id.ts';

type Space = Pick<Deployment, 'workBucket' | 'team'>;

/** Holds a job's results. The task's key comes first, so that the names spread evenly. */
export function resultsUrl({ workBucket }: Space, jobId: string): string {
  return `gs://${workBucket}/results/${keyOfJob(jobId)}/${jobId}/`;
}

/** `index` is Batch's task index: an item's place in the job, or a node's rank. */
export function resultUrl(space: Space, jobId: string, index: number): string {
  return `${resultsUrl(space, jobId)}${index}.json`;
}

/** Jobs mount this folder. */
export function runnerFolderUrl({ workBucket }: Space, hash: string): string {
  return `gs://${workBucket}/runner/${hash}/`;
}

export function runnerUrl(space: Space, hash: string): string {
  return `${runnerFolderUrl(space, hash)}runner.mjs`;
}

export function codeUrl({ workBucket }: Space, hash: string): string {
  return `gs://${workBucket}/code/${hash}.tar.gz`;
}

export const CHECKPOINTS = 'checkpoints/';

/** An account has rights only below its own name. */
export function checkpointsUrl({ workBucket, team }: Space, account: string, taskId: string): string {
  return `gs://${workBucket}/${CHECKPOINTS}${account}/${taskKey(taskId, { team })}/`;
}

/** The doctor's own inputs and outputs. */
export function doctorUrl({ workBucket, team }: Space, taskId: string): string {
  return `gs://${workBucket}/doctor/${taskKey(taskId, { team })}/`;
}

/** Once this exists, the job's runners start no further item. */
export function gateUrl({ workBucket }: Space, jobId: string): string {
  return `gs://${workBucket}/manifests/${keyOfJob(jobId)}/${jobId}.closed`;
}

/** `nonce` is the run's. */
export function manifestUrl(
  { workBucket, team }: Space,
  taskId: string,
  nonce: string,
  item?: number,
): string {
  const name = item === undefined ? nonce : `${nonce}-${item}`;
  return `gs://${workBucket}/manifests/${taskKey(taskId, { team })}/${name}.json`;
}

export const isResult = ({ workBucket }: Space, url: string): boolean =>
  url.startsWith(`gs://${workBucket}/results/`);

export const isCode = (space: Space, url: string): boolean =>
  url === codeUrl(space, /([0-9a-f]{64})\.tar\.gz$/.exec(url)?.[1] ?? '-');
