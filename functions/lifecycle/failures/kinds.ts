import type { Reason } from '../../problem.ts';
import type { FailureKind } from '../../rulebook/stages/retry.ts';

export interface Failure {
  kind: FailureKind;
  reason: Reason;
  exitCode?: number;
  quota?: { name?: string; limit?: number; global: boolean };
}

export function isShortage({ kind }: Failure): boolean {
  return kind === 'quota' || kind === 'stockout';
}

type Described = Exclude<FailureKind, 'missing-input' | 'missing-output' | 'download' | 'upload'>;

const REASONS: Record<Described, Reason> = {
  preempted: {
    code: 'PREEMPTED',
    message: 'Google took the Spot VM back.',
    fix: 'Raise retry.spotAttempts, keep checkpoints in a writable mount, or use standard provisioning.',
  },
  'vm-lost': {
    code: 'VM_LOST',
    message: 'The VM restarted, was replaced or stopped answering.',
    fix: 'If this repeats, the task may be using up the memory or the boot disk: ask for more of them.',
  },
  'out-of-memory': {
    code: 'OUT_OF_MEMORY',
    message: 'The task was killed, most likely for lack of memory.',
    fix: 'Raise resources.memory, or retry.memoryAttempts.',
  },
  timeout: {
    code: 'TIMEOUT',
    message: 'The attempt ran past its timeout.',
    fix: 'Raise timeout, or ask for a faster machine.',
  },
  script: {
    code: 'SCRIPT_FAILED',
    message: 'The script or command failed.',
    fix: "Read its output, which a deployment's task has at logsUrl and in `batchwright logs`. If the failure is a passing one, set retry.attempts.",
  },
  'disk-full': {
    code: 'DISK_FULL',
    message: 'The disk ran out of space.',
    fix: 'Raise resources.disk.size or resources.bootDisk.size.',
  },
  'image-pull': {
    code: 'IMAGE_PULL_FAILED',
    message: 'The container image could not be pulled or started.',
    fix: "Check the image's name and tag, and grant the job's account roles/artifactregistry.reader on its repository.",
  },
  permission: {
    code: 'PERMISSION_DENIED',
    message: 'Google denied a permission.',
    fix: "Grant the job's account roles/batch.agentReporter and access to its buckets and secrets, and grant the functions' account roles/batch.jobsEditor and roles/iam.serviceAccountUser on the job's account.",
  },
  'org-policy': {
    code: 'ORGANIZATION_POLICY',
    message: "The organisation's policy forbids this VM.",
    fix: 'Change the request to meet the constraint named (for external addresses, set network.privateAddress), or ask for an exception.',
  },
  'no-agent': {
    code: 'AGENT_NOT_REPORTING',
    message: 'The VM started, but never reached Batch.',
    fix: "Grant the job's account roles/batch.agentReporter; with a private address, turn on Private Google Access for the subnetwork.",
  },
  quota: {
    code: 'QUOTA_EXCEEDED',
    message: 'A Compute Engine quota is used up.',
    fix: 'Ask for more of that quota, or allow more regions or machine types.',
  },
  stockout: {
    code: 'STOCKOUT',
    message: 'Google has no such VM free there.',
    fix: 'Allow more regions, machine types or GPU types.',
  },
  'impossible-machine': {
    code: 'MACHINE_UNAVAILABLE',
    message: 'Google cannot make this VM there.',
    fix: 'Allow other machines or regions, and ask an admin to correct the rules or the catalogue.',
  },
  unknown: {
    code: 'UNKNOWN_FAILURE',
    message: 'Batch failed the job for a reason that Batchwright does not know.',
    fix: "Follow Google's text and the logs, then submit again with a higher run.",
  },
};

/** Events hold many reasons, and the record holds the events. */
const MAX_QUOTED = 600;

export function quoteGoogle(text: string): string {
  return `Google says: ${text.length > MAX_QUOTED ? `${text.slice(0, MAX_QUOTED)}…` : text}`;
}

export function failureOf(kind: Described, detail?: string, exitCode?: number): Failure {
  const { code, message, fix } = REASONS[kind];
  return { kind, exitCode, reason: { code, message: detail ? `${message} ${detail}` : message, fix } };
}
