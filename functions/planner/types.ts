import type { Deployment } from '../deployment.ts';
import type { Note, Refusal } from '../problem.ts';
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
} & ({ machine: Machine; template?: undefined } | { template: string; machine?: undefined });

export interface Alternative {
  region: string;
  machineType: string;
  accelerator?: Accelerator;
  hourlyUsd: number | null;
}

export interface Plan {
  ok: true;
  /** With the rules' defaults filled in; `timeoutSeconds` and `queueTimeoutSeconds` are always set. */
  request: TaskRequest;
  /** Absent for a join. */
  vm?: Vm;
  /** The small image that copies inputs and outputs. */
  stagingImage: string;
  /** How many times the cheapest price a plan may cost that avoids a shortage. */
  dearestMove: number;
  notes: Note[];
  alternatives: Alternative[];
}

/** Keeps out the VMs that match every field given. */
export interface Avoid {
  region?: string;
  series?: string;
  /** `template://NAME` for a template. */
  machineType?: string;
  acceleratorType?: string;
  provisioning?: Provisioning;
}

export interface PlanOptions {
  deployment: Deployment;
  now: number;
  avoid?: readonly Avoid[];
  /** A retry's changes to the request. Policy still holds, and memory stays within the machines allowed. */
  adjust?: { memoryMib?: number; provisioning?: Provisioning };
  /** Skips alternatives and computed fixes, for callers that only want the VM. */
  brief?: boolean;
  /** Skips the alternatives, and shares parts with earlier plans that asked the same: change only its notes. */
  forJob?: boolean;
}

export type PlanResult = Plan | Refusal;

export function machineTypeOf(vm: Vm): string {
  return vm.machine ? vm.machine.name : `template://${vm.template}`;
}
