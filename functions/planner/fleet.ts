import { rememberEach } from '../remember.ts';
import type { Provisioning } from '../request/types.ts';
import type { Catalog } from '../rulebook/catalog.ts';
import { evaluate } from '../rulebook/evaluate.ts';
import type { Rulebook } from '../rulebook/rulebook.ts';
import { eventsOf } from '../rulebook/stage.ts';
import { type AttachableGpu, machineStage, SERIES_EVENTS } from '../rulebook/stages/machine.ts';
import { type CustomSize, customSizes } from './custom.ts';
import { machineUsd } from './price.ts';
import { predefinedShape, type Shape } from './shape.ts';
import { machineFacts, type Traits, traitsFrom } from './traits.ts';

/** A rulebook's machines. The rules are asked about each at most once, and only when it matters. */
export interface Fleet {
  catalog: Catalog;
  predefined: readonly Shape[];
  customSizes: readonly CustomSize[];
  /** By series. */
  attachable: ReadonlyMap<string, readonly (AttachableGpu & { rule: string })[]>;
  traits(shape: Shape): Promise<Traits>;
  /** The prices of `predefined`, side by side: every search reads them all. */
  prices(region: string, provisioning: Provisioning): Float64Array;
}

export const fleetOf: (rulebook: Rulebook) => Promise<Fleet> = rememberEach(buildFleet);

async function buildFleet({ catalog, rules }: Rulebook): Promise<Fleet> {
  const seriesRules = rules.machine.filter(({ event }) => SERIES_EVENTS.includes(event.type));
  const shapeRules = rules.machine.filter(({ event }) => !SERIES_EVENTS.includes(event.type));

  const sizes: CustomSize[] = [];
  const attachable = new Map<string, (AttachableGpu & { rule: string })[]>();
  for (const { name: series, arch } of catalog.series.values()) {
    const fired = await evaluate(seriesRules, { series, arch });
    const [custom] = eventsOf(machineStage, fired, 'custom-shapes');
    if (custom) sizes.push(...customSizes(series, arch, custom.rule, custom.params));
    const gpus = eventsOf(machineStage, fired, 'attachable-gpu').map(({ rule, params }) => ({
      rule,
      ...params,
    }));
    if (gpus.length) attachable.set(series, gpus);
  }

  const known = new Map<string, Promise<Traits>>();
  const predefined = [...catalog.machines.values()].map(predefinedShape);
  const priced = new Map<string, Float64Array>();
  return {
    catalog,
    predefined,
    customSizes: sizes,
    attachable,
    traits(shape) {
      let traits = known.get(shape.key);
      if (!traits) {
        traits = evaluate(shapeRules, machineFacts(shape)).then((fired) => traitsFrom(fired, shape, catalog));
        known.set(shape.key, traits);
      }
      return traits;
    },
    prices(region, provisioning) {
      const key = `${region} ${provisioning}`;
      const prices =
        priced.get(key) ??
        Float64Array.from(predefined, (shape) => machineUsd(shape, region, provisioning, catalog));
      priced.set(key, prices);
      return prices;
    },
  };
}

/** The rule that lets the shape attach GPUs of this type, and the counts that its size allows. */
export function attachment(
  fleet: Fleet,
  shape: Shape,
  type: string,
): { rule: string; counts: number[] } | undefined {
  const gpu = fleet.attachable.get(shape.series)?.find((each) => each.type === type);
  if (!gpu) return undefined;
  const limits = gpu.limits.filter(
    (limit) => shape.vcpus <= limit.maxVcpus && shape.memoryMib <= limit.maxMemoryGib * 1024,
  );
  return { rule: gpu.rule, counts: limits.map(({ count }) => count) };
}

/** The catalogue's series of which no rule describes any machine. They are never chosen. */
export async function undescribedSeries(rulebook: Rulebook): Promise<string[]> {
  const fleet = await fleetOf(rulebook);
  const left = new Set(fleet.catalog.series.keys());
  for (const shape of fleet.predefined) {
    if (left.has(shape.series) && (await fleet.traits(shape)).bootDisks.length) left.delete(shape.series);
  }
  return [...left];
}
