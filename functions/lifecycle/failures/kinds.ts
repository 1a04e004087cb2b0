import type { Reason } from '../../problem.ts';
import type { FailureKind } from '../../rulebook/stages/retry.ts';

export interface Failure {
  kind: FailureKind;
  reason: Reason;
  exitCode?: number;
  /** `tooSmall` means that the job could not start even if nothing else used the quota. */
  quota?: { name?: string; limit?: number; global: boolean; tooSmall: boolean };
  /** Whether the region or zone lacks the machine type or its GPU altogether. */
  missing?: boolean;
  /** Whether only this task's own settings are short, so that other tasks have nothing to learn. */
  isPrivate?: boolean;
  /** The VM was lost before the script started, which says nothing of what the script needs. */
  beforeScript?: boolean;
  /** The disk that filled up. A template's are unknown. */
  fullDisk?: { size: 'bootDiskGib' | 'workingDiskGib'; gib: number };
}

export function isShortage({ kind }: Failure): boolean {
  return kind === 'quota' || kind === 'stockout';
}

const REASONS: Record<FailureKind, Omit<Reason, 'message'> & { message?: string }> = {
  preempted: {
    code: 'PREEMPTED',
    message: 'Google took the Spot VM back.',
    fix: 'Raise retry.spotAttempts, set checkpoints to true, or use standard provisioning.',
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
    fix: 'Read its output. A command that runs the task itself prints it. Otherwise it is at logsUrl and in `batchwright logs`, which needs --server for `serve --local`. If the failure is a passing one, set retry.attempts.',
  },
  'disk-full': {
    code: 'DISK_FULL',
    message: 'The task failed with its disk full.',
    fix: 'Raise resources.disk.size to hold the inputs, outputs and temporary files together. Files outside the working directory need resources.bootDisk.size.',
  },
  'missing-input': {
    code: 'MISSING_INPUT',
    fix: `Check the URL (a folder's ends in "/").`,
  },
  'missing-output': {
    code: 'MISSING_OUTPUT',
    fix: `Write to the path that the output's variable holds (a folder's URL ends in "/"), or remove it from outputs.`,
  },
  download: { code: 'DOWNLOAD_FAILED', fix: 'The logs give the cause.' },
  upload: { code: 'UPLOAD_FAILED', fix: 'The logs give the cause.' },
  mount: {
    code: 'MOUNT_FAILED',
    message: 'A bucket or NFS share could not be mounted, so the script never ran.',
    fix: 'Check its name, and that the job may list it.',
  },
  'image-pull': {
    code: 'IMAGE_PULL_FAILED',
    message: 'The container image could not be pulled or started.',
    fix: "Check the image's name and tag, and that the VM may pull it.",
  },
  permission: {
    code: 'PERMISSION_DENIED',
    message: 'Google denied a permission.',
    fix: "Grant the permission that Google names. `batchwright doctor` checks the deployment's own.",
  },
  'org-policy': {
    code: 'ORGANIZATION_POLICY',
    message: "The organisation's policy forbids this VM.",
    fix: 'Change the request to meet the constraint that Google names, or ask an admin for an exception.',
  },
  'no-agent': {
    code: 'AGENT_NOT_REPORTING',
    message: 'The VM started, but never reached Batch.',
    fix: "Grant the job's account roles/batch.agentReporter.",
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
  'invalid-setting': {
    code: 'INVALID_SETTING',
    message: 'Google refused a setting of the job, which no other machine would mend.',
    fix: 'Correct the setting that Google names, then submit again with a higher run.',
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

/** `known.fix` replaces the kind's general one. */
export function failureOf(
  kind: FailureKind,
  detail?: string,
  known: { exitCode?: number; fix?: string } = {},
): Failure {
  const { code, message, fix } = REASONS[kind];
  const reason = { code, message: [message, detail].join(' ').trim(), fix: known.fix ?? fix };
  return { kind, exitCode: known.exitCode, reason };
}

/** Adds a sentence to the failure's message. */
export function withDetail(failure: Failure, sentence: string): Failure {
  return { ...failure, reason: { ...failure.reason, message: `${failure.reason.message} ${sentence}` } };
}

export function inStep(failure: Failure, name: string | undefined): Failure {
  return name ? withDetail(failure, `The step was "${name}".`) : failure;
}
