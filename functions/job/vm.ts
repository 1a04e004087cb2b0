import type { Handover } from './manifest.ts';
import type { Deployment } from '../deployment.ts';
import type { Arch, Provisioning, TaskRequest } from '../request/types.ts';

export interface Accelerator {
  type: string;
  count: number;
}

export interface Disk {
  type: string;
  sizeGib: number;
}

/** A VM described in full. */
export interface Machine {
  name: string;
  series: string;
  vcpus: number;
  memoryMib: number;
  arch: Arch;
  /** What the task claims of the VM: Batch's `computeResource`. */
  claim: { cpuMilli: number; memoryMib: number };
  /** `attached` GPUs are listed in the job; the others come with the machine type. */
  accelerator?: Accelerator & { attached: boolean };
  minCpuPlatform?: string;
  bootDisk: Disk & { image?: string };
  /** Declared and mounted. Bundled SSD is here, at its full size, if it serves as the working disk. */
  disk?: Disk;
}

export type Vm = {
  region: string;
  /** Absent where every zone of the region will do. */
  zones?: string[];
  provisioning: Provisioning;
  installGpuDrivers: boolean;
  hourlyUsd: number | null;
  /** For a Spot VM: what the same VM costs on demand, where that is known. */
  onDemandHourlyUsd?: number;
} & ({ machine: Machine; template?: undefined } | { template: string; machine?: undefined });

/** All that a job is built from. */
export interface JobPlan {
  /** With the rules' defaults filled in; `timeoutSeconds` and `queueTimeoutSeconds` are always set. */
  request: TaskRequest;
  /** Absent for a join. */
  vm?: Vm;
  /** The runner's image. */
  stagingImage: string;
  /** Present if the task claims less than it asked for. */
  rightSized?: object;
}

/** Which attempt of which task a job is. */
export interface JobOptions {
  deployment: Deployment;
  taskId: string;
  jobId: string;
  run: number;
  attempt: number;
  /** The array items that this job runs, in the order of Batch's task index. All, if absent. */
  items?: readonly number[];
  /** For each item of the request, the id that owns its checkpoints in place of the task's. */
  memberIds?: readonly string[];
  /** Whether each item first looks if a budget holds it back. */
  hasGate?: boolean;
  /** What was handed over to the whole task, and to each item of the request. */
  handover?: Handover;
  itemHandovers?: readonly (Handover | undefined)[];
}

export function machineTypeOf(vm: Vm): string {
  return vm.machine ? vm.machine.name : `template://${vm.template}`;
}
