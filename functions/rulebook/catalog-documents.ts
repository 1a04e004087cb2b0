import { z } from 'zod';
import type { Arch, Provisioning } from '../request/types.ts';
import { isRecord } from '../is-record.ts';
import { documentFields } from './document.ts';

/** Region to the last parts of its zones' names, such as `"a b f"`. */
export type ZonesByRegion = Record<string, string>;

/** Zones (`""`: somewhere in the region), then its prices an hour. */
export type Offer = [zones: string, ...Prices];

/** USD by provisioning model; `null` where unknown. */
export type Prices = [standard: number | null, spot: number | null, flexStart?: number | null];

type CustomRates = { vcpu: Prices; gib: Prices; extendedGib?: Prices };

export interface MachineEntry {
  vcpus: number;
  memoryMib: number;
  /** Comes with the machine type, and is part of its price; so is `localSsdGib`. */
  gpu?: { type: string; count: number };
  localSsdGib?: number;
  /** Only on shared-core types: how much of a vCPU they get. */
  vcpuShare?: number;
  bareMetal?: boolean;
  offers: Record<string, Offer>;
}

interface Sourced {
  format?: 1;
  /** Keys of the `sources` document. */
  sources?: string[];
  /** The paths of values that no renewal changes. */
  corrected?: string[];
}

interface Priced extends Sourced {
  /** YYYY-MM-DD. */
  pricesAsOf?: string;
  /** The regions where some price is older than that, with its date. */
  olderIn?: Record<string, string>;
}

export interface SeriesDocument extends Priced {
  catalog: 'series';
  name: string;
  arch: Arch;
  /** The work of one vCPU, on the scale of the other series. `source` is a key of the `sources` document. */
  speed?: { perVcpu: number; source?: string; estimated?: boolean };
  /** Where its custom types can be made. */
  zones?: ZonesByRegion;
  /** By region, USD an hour for one vCPU, one GiB, and one GiB of extended memory. */
  customRates?: Record<string, CustomRates>;
  /** The provisioning models whose custom rates are estimates. */
  estimatedCustomRates?: ('standard' | 'spot')[];
  machines: Record<string, MachineEntry>;
}

export interface GpuDocument extends Priced {
  catalog: 'gpu';
  name: string;
  /** For short names that would otherwise be ambiguous. */
  aliases?: string[];
  memoryGb?: number;
  retired?: boolean;
  endOfSupport?: string;
  replacements?: string[];
  zones: ZonesByRegion;
  /** By region, USD an hour for one GPU that is attached or on a custom type. */
  prices?: Record<string, Prices>;
}

export interface PlatformDocument extends Sourced {
  catalog: 'platform';
  name: string;
  arch: Arch;
  vendor: string;
  /** Higher is newer, within a vendor. */
  generation: number;
  zones: ZonesByRegion;
}

export interface DiskDocument extends Priced {
  catalog: 'disk';
  name: string;
  /** Other tools' words for it. */
  aliases?: string[];
  /** For local SSD, both are the size of one device. */
  minGib: number;
  maxGib: number;
  /** By region, USD a month for one GiB. Without a Spot price, the first serves for both. */
  prices?: Record<string, Prices>;
  /** The regions whose price is an estimate. */
  estimatedIn?: string[];
  /** Shown whenever a plan uses this type. */
  note?: string;
}

export interface RegionsDocument extends Sourced {
  catalog: 'regions';
  /** `batch`: whether Batch serves the region. */
  regions: Record<string, { zones: string; batch: boolean }>;
}

/** The source that a document names once SKUs have priced it. */
export const BILLING_SOURCE = 'cloud-billing';

export interface Source {
  title: string;
  url?: string;
  date: string;
  licence: string;
}

export interface SourcesDocument {
  format?: 1;
  catalog: 'sources';
  sources: Record<string, Source>;
}

const MACHINE_PARTS = [
  'machine',
  'vcpu',
  'gib',
  'gpu',
  'ssd',
  'vcpuPremium',
  'gibPremium',
  'customVcpu',
  'customGib',
  'extendedGib',
] as const;
export type MachinePart = (typeof MACHINE_PARTS)[number];

/** Which SKU prices what. A list holds one SKU's spellings, without its place; an empty one means no charge. */
export interface SkusDocument {
  format?: 1;
  catalog: 'skus';
  /** How a description says its provisioning model, around `{SKU}`. */
  wordings: Record<Provisioning, string[]>;
  /** Each part comes from the first entry that has it and matches the type or its series. `{SERIES}` is filled in. */
  parts: { match: string[]; skus: Partial<Record<MachinePart, string[]>> }[];
  gpus: Record<string, string[]>;
  disks: Record<string, string[]>;
  /** Patterns of the machine and accelerator types that Batch does not run. */
  ignore: string[];
}

export type CatalogDocument =
  | SkusDocument
  | SeriesDocument
  | GpuDocument
  | PlatformDocument
  | DiskDocument
  | RegionsDocument
  | SourcesDocument;

const REGION = /^[a-z]+-[a-z]+\d+$/;
const SUFFIXES = /^(?:[a-z0-9]+(?: [a-z0-9]+)*)?$/;

const text = z.string().min(1);
const name = z.string().regex(/^[a-z][a-z0-9-]{0,62}$/, 'expected lowercase letters, digits and hyphens');
const region = z.string().regex(REGION, 'expected a region, such as us-central1');
const suffixes = z.string().regex(SUFFIXES, 'expected zone endings, such as "a b f"');
const arch = z.enum(['x86_64', 'arm64']);
const whole = z.int().positive();

const sourced = { ...documentFields, sources: z.array(text).optional(), corrected: z.array(text).optional() };
const priced = {
  ...sourced,
  pricesAsOf: z.iso.date().optional(),
  olderIn: z.record(region, z.iso.date()).optional(),
};
const wordings = z.array(z.string().includes('{SKU}'));

const isPrice = (value: unknown) =>
  value === null || (typeof value === 'number' && value > 0 && value < Infinity);
const isZones = (value: unknown): value is string => typeof value === 'string' && SUFFIXES.test(value);
const hasPricesFrom = (list: unknown[], at: number) =>
  isPrice(list[at]) &&
  isPrice(list[at + 1]) &&
  (list.length === at + 2 || (list.length === at + 3 && isPrice(list[at + 2])));
const isPrices = (value: unknown): value is Prices => Array.isArray(value) && hasPricesFrom(value, 0);
const isOffer = (value: unknown): value is Offer =>
  Array.isArray(value) && isZones(value[0]) && hasPricesFrom(value, 1);
const isRates = (value: unknown): value is CustomRates =>
  isRecord(value) &&
  isPrices(value.vcpu) &&
  isPrices(value.gib) &&
  Object.keys(value).length === (isPrices(value.extendedGib) ? 3 : 2);

/** Checked by hand: the catalogue has some 18,000 such entries, and a schema for each would take a third of a command's run. */
function byRegion<T>(isSound: (value: unknown) => value is T, form: string, type: string) {
  function firstBad(entries: Record<string, unknown>): string | undefined {
    for (const key in entries) if (!isSound(entries[key]) || !REGION.test(key)) return key;
    return undefined;
  }
  return z
    .unknown()
    .refine((value): value is Record<string, T> => isRecord(value) && firstBad(value) === undefined, {
      error: ({ input }) =>
        `${isRecord(input) ? `at "${firstBad(input)}", ` : ''}expected a region with ${form}`,
    })
    .meta({ type: 'object', additionalProperties: { type }, description: `By region: ${form}.` });
}

const EACH_PRICE = 'and maybe FLEX_START_USD, each price above zero or null';
const zones = byRegion(isZones, 'zone endings, such as "a b f"', 'string');
const prices = byRegion(isPrices, `[USD, SPOT_USD], ${EACH_PRICE}`, 'array');
const offers = byRegion(isOffer, `["a b f", USD, SPOT_USD], ${EACH_PRICE}`, 'array');
const customRates = byRegion(
  isRates,
  `vcpu, gib and maybe extendedGib as [USD, SPOT_USD], ${EACH_PRICE}`,
  'object',
);

const machine = z.strictObject({
  vcpus: whole,
  memoryMib: whole,
  gpu: z.strictObject({ type: name, count: z.number().positive() }).optional(),
  localSsdGib: whole.optional(),
  vcpuShare: z.number().positive().optional(),
  bareMetal: z.boolean().optional(),
  offers,
});

export const catalogDocumentSchema: z.ZodType<CatalogDocument> = z.lazy(() =>
  z.discriminatedUnion('catalog', [
    z.strictObject({
      ...priced,
      catalog: z.literal('series'),
      name,
      arch,
      speed: z
        .strictObject({
          perVcpu: z.number().positive(),
          source: text.optional(),
          estimated: z.boolean().optional(),
        })
        .optional(),
      zones: zones.optional(),
      customRates: customRates.optional(),
      estimatedCustomRates: z.array(z.enum(['standard', 'spot'])).optional(),
      machines: z.record(name, machine),
    }),
    z.strictObject({
      ...priced,
      catalog: z.literal('gpu'),
      name,
      aliases: z.array(name).optional(),
      memoryGb: z.number().positive().optional(),
      retired: z.boolean().optional(),
      endOfSupport: z.iso.date().optional(),
      replacements: z.array(name).optional(),
      zones,
      prices: prices.optional(),
    }),
    z.strictObject({
      ...sourced,
      catalog: z.literal('platform'),
      name: text,
      arch,
      vendor: text,
      generation: z.number(),
      zones,
    }),
    z.strictObject({
      ...priced,
      catalog: z.literal('disk'),
      name,
      aliases: z.array(name).optional(),
      minGib: whole,
      maxGib: whole,
      prices: prices.optional(),
      estimatedIn: z.array(region).optional(),
      note: text.optional(),
    }),
    z.strictObject({
      ...sourced,
      catalog: z.literal('regions'),
      regions: z.record(region, z.strictObject({ zones: suffixes, batch: z.boolean() })),
    }),
    z.strictObject({
      ...documentFields,
      catalog: z.literal('skus'),
      wordings: z.strictObject({ standard: wordings, spot: wordings, 'flex-start': wordings }),
      parts: z.array(
        z.strictObject({ match: z.array(text), skus: z.partialRecord(z.enum(MACHINE_PARTS), z.array(text)) }),
      ),
      gpus: z.record(name, z.array(text)),
      disks: z.record(name, z.array(text)),
      ignore: z.array(text),
    }),
    z.strictObject({
      ...documentFields,
      catalog: z.literal('sources'),
      sources: z.record(
        name,
        z.strictObject({ title: text, url: text.optional(), date: text, licence: text }),
      ),
    }),
  ]),
);
