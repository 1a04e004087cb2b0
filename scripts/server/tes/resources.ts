/** A TES task's resources as a request's fields. */
import { merged } from '../../../functions/merged.ts';
import { HttpError } from '../errors.ts';
import type { SentTask } from './schema.ts';

type Fields = Record<string, unknown>;

function placeFields(names: string[]): Fields {
  const places = names.flatMap((name) => name.split(/[\s,]+/)).filter(Boolean);
  if (places.length === 0) return {};
  const areRegions = places.every((place) => /\d$/.test(place));
  return areRegions ? { regions: places, zones: null } : { zones: places, regions: null };
}

/** Each backend parameter, and the request's fields that it sets. */
const PARAMETERS: Record<string, (value: string) => Fields> = {
  machine_type: (machineType) => ({ resources: { machineType } }),
  accelerator: (accelerator) => ({ resources: { accelerator } }),
  gpu_type: (type) => ({ resources: { accelerator: { type } } }),
  gpu_count: (count) => (count === '0' ? {} : { resources: { accelerator: { count } } }),
  cpu_platform: (cpuPlatform) => ({ resources: { cpuPlatform } }),
  arch: (arch) => ({ resources: { arch } }),
  provisioning: (provisioning) => ({ resources: { provisioning } }),
  reservation: (reservation) => ({ resources: { reservation } }),
  optimize: (optimize) => ({ resources: { optimize } }),
  disk_type: (type) => ({ resources: { disk: { type } } }),
  boot_disk_gb: (size) => ({ resources: { bootDisk: { size: size.replace(/\d$/, '$& GB') } } }),
  zones: (zones) => placeFields([zones]),
  no_address: (privateAddress) => ({ network: { privateAddress } }),
  timeout: (timeout) => ({ timeout }),
  time_minutes: (minutes) => ({ timeout: `${minutes}m` }),
  max_hourly_usd: (maxHourlyUsd) => ({ maxHourlyUsd }),
};
export const BACKEND_PARAMETERS = Object.keys(PARAMETERS);

const plain = (key: string) => key.toLowerCase().replace(/[_-]/g, '');

/** Keys ignore case, so `machineType` is `machine_type`. The others are the names of WDL's and other backends. */
const NAMES = new Map([
  ...BACKEND_PARAMETERS.map((name): [string, string] => [plain(name), name]),
  ['gpu', 'accelerator'],
  ['regions', 'zones'],
  ['vmsize', 'machine_type'],
  ['predefinedmachinetype', 'machine_type'],
  ['mincpuplatform', 'cpu_platform'],
  ['bootdisksizegb', 'boot_disk_gb'],
]);

export const parameterNamed = (key: string) => NAMES.get(plain(key));

/** Most engines mean GiB. Sprocket sends 4.294967296 for 4 GiB, which read that way would ask for a larger VM. */
function sizeOf(gb: number | undefined): string | undefined {
  if (!gb) return undefined;
  const [binary, decimal] = [gb * 1024, Math.round(gb * 1e9) / 2 ** 20];
  return `${Number.isInteger(decimal) && !Number.isInteger(binary) ? decimal : Math.ceil(binary)} MiB`;
}

export function refuse(field: string, message: string, fix: string, code = 'INVALID_VALUE'): never {
  throw new HttpError(400, { code, field, message, fix });
}

const conflict = (message: string) =>
  refuse('resources.backend_parameters', message, 'Keep one of the two.', 'CONFLICTING_FIELDS');

/** The task's backend parameters must all be known ones. */
export function resourceFields({ resources = {} }: SentTask): Fields {
  const { cpu_cores: cpus, ram_gb: memory, disk_gb: disk, preemptible, zones = [] } = resources;
  const own = {
    ...placeFields(zones),
    resources: {
      cpus: cpus || undefined,
      memory: sizeOf(memory),
      disk: disk ? { size: sizeOf(disk) } : undefined,
      provisioning: preemptible === undefined ? undefined : preemptible ? 'spot' : 'standard',
    },
  };
  const given = new Map<string, string>();
  for (const [key, value] of Object.entries(resources.backend_parameters ?? {})) {
    const name = parameterNamed(key) ?? key;
    if (given.has(name) && given.get(name) !== value)
      conflict(`${name} is given twice, under two spellings.`);
    // A WDL's input that is left empty asks for nothing, nor does its `gpu: false`.
    if (value.trim() && !(name === 'accelerator' && value === 'false')) given.set(name, value);
  }
  // WDL's `gpu: true` names no type.
  if (given.get('accelerator') === 'true') {
    given.delete('accelerator');
    given.set('gpu_count', given.get('gpu_count') ?? '1');
  }
  if (given.has('accelerator') && (given.has('gpu_type') || given.has('gpu_count')))
    conflict('accelerator is given beside gpu_type or gpu_count.');
  if (given.get('gpu_count') === '0') given.delete('gpu_type');
  return [...given].reduce<Fields>(
    (fields, [name, value]) => merged(fields, PARAMETERS[name]?.(value) ?? {}),
    own,
  );
}
