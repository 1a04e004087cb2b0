/** What follows from a look at the inputs, before the first attempt: who cannot run, and on how large a disk. */
import { filesOf } from '../../job/files.ts';
import { SPARE_GIB } from '../../planner/needs/usage.ts';
import type { Plan } from '../../planner/types.ts';
import type { Reason } from '../../problem.ts';
import { urlsOf } from '../../request/files.ts';
import type { TaskRequest } from '../../request/types.ts';
import { standsFor } from '../../storage/urls.ts';
import { withinShare } from '../failures/from-result.ts';
import { failureOf, type Failure } from '../failures/kinds.ts';
import type { TaskRecord } from '../record.ts';
import { SOON } from '../schedule.ts';
import { announce, finish } from './announce.ts';
import type { Context } from './context.ts';
import { startOrHold } from './dependencies.ts';
import { planAvoiding, storedRequest } from './planning.ts';
import { whyFailed } from './retrying.ts';

export interface Sighting {
  exists: boolean;
  bytes: number;
}

export interface InputsReport {
  /** By URL. An input that could not be looked at is absent. */
  seen: Map<string, Sighting>;
  /** Why, unless that was only a bucket which the functions may not list. */
  fault?: string;
}

interface ItemInputs {
  /** The item's place in the request. */
  index: number;
  inputs: { name: string; url: string; isFixed: boolean; optional?: boolean }[];
}

const GIB = 2 ** 30;

/** Whether the URL is a folder's or a pattern. */
export const isMany = (url: string): boolean => url.endsWith('/') || url.includes('*');

export function readsObjects(request: TaskRequest): boolean {
  return [request, ...(request.array ?? [])].some(({ inputs }) =>
    Object.values(inputs).some((file) => typeof file === 'string' || file.content === undefined),
  );
}

/** The inputs of each item that is still to run. */
export function inputsOf(record: TaskRecord): ItemInputs[] {
  const { request } = storedRequest(record);
  return record.items.flatMap(({ outcome }, index) => {
    if (outcome) return [];
    const item = request.array?.[index];
    const isReplaced = (name: string) =>
      [item?.env, item?.outputs].some((own) => own && Object.hasOwn(own, name));
    const given = Object.entries({ ...request.inputs, ...item?.inputs }).filter(
      ([name]) => !isReplaced(name),
    );
    const inputs = filesOf('inputs', Object.fromEntries(given)).flatMap(({ url, ...file }) =>
      url ? { ...file, url } : [],
    );
    return { index, inputs };
  });
}

/** An array's item may read what one before it writes. */
function writtenBy({ array, outputs, mounts }: TaskRequest): (url: string) => boolean {
  if (!array) return () => false;
  const written = [
    ...[{ outputs }, ...array].flatMap((each) => Object.values(urlsOf(each.outputs))),
    ...Object.values(mounts).flatMap(({ url, writable }) => (writable ? url.replace(/\/?$/, '/') : [])),
  ];
  return (url) => written.some((output) => standsFor(output, url) || standsFor(url, output));
}

function missingInputs(record: TaskRecord, { seen }: InputsReport): Map<number, Failure> {
  const mayCome = writtenBy(storedRequest(record).request);
  const absent = new Set([...seen].flatMap(([url, { exists }]) => (exists || mayCome(url) ? [] : url)));
  const failures = new Map<number, Failure>();
  for (const { index, inputs } of inputsOf(record)) {
    const [first, ...more] = inputs.filter(({ url, optional }) => absent.has(url) && !optional);
    if (!first) continue;
    const named = withinShare(`${first.name} (${first.url})`, record.items.length);
    const others = withinShare(more.map(({ name }) => name).join(', '), record.items.length * 4);
    failures.set(
      index,
      failureOf('missing-input', `The input ${named} does not exist.${others && ` Nor does ${others}.`}`),
    );
  }
  return failures;
}

function fail(record: TaskRecord, index: number, { kind, reason }: Failure): void {
  const item = record.items[index];
  if (item) Object.assign(item, { outcome: 'failed', reason, failures: [{ kind }] });
}

function workingGib({ vm }: Plan): number | undefined {
  return (vm?.machine?.disk ?? vm?.machine?.bootDisk)?.sizeGib;
}

/**
 * Raises a default disk to fit the largest item. A disk that the request sized is only doubled, as often as
 * `retry.diskAttempts` would do after a failure. Gives a note on any change.
 */
async function fitDisk(record: TaskRecord, { seen }: InputsReport, context: Context): Promise<string[]> {
  const sizes = inputsOf(record).map(({ index, inputs }) => ({
    index,
    gib:
      (copiedBytes(inputs, seen) +
        (record.handover?.bytes ?? 0) +
        (record.items[index]?.handover?.bytes ?? 0)) /
      GIB,
  }));
  const largest = Math.max(0, ...sizes.map(({ gib }) => gib));
  if (largest === 0) return [];
  if (inputsOf(record).every(({ inputs }) => inputs.every(({ url }) => seen.has(url))))
    record.inputBytes = largest * GIB;
  const parsed = storedRequest(record);
  const planWith = async (workingDiskGib?: number) => {
    const plan = await planAvoiding(
      parsed,
      { adjust: { ...record.adjust, workingDiskGib, fullSize: true }, avoid: [] },
      context,
    );
    return plan.ok ? workingGib(plan) : undefined;
  };
  const planned = await planWith();
  if (planned === undefined) return [];

  const { disk, bootDisk } = parsed.request.resources;
  const field = disk ? 'resources.disk.size' : 'resources.bootDisk.size';
  const isSet = (disk ?? bootDisk)?.sizeGib !== undefined;
  const doublings = Math.min(
    Math.floor(Math.log2(largest / planned)) + 1,
    record.terms.retry.diskAttempts ?? 0,
  );
  const wishes = isSet
    ? [planned * 2 ** doublings]
    : [2 * largest + SPARE_GIB, largest + SPARE_GIB].map(Math.ceil);
  let gib = planned;
  for (const wish of wishes) {
    if (gib > planned || wish <= planned || (await planWith(wish)) === undefined) continue;
    gib = record.adjust.workingDiskGib = wish;
    if (isSet) for (const item of record.items) item.diskGrowths = doublings;
  }

  const amount = (size: number) => `${Number(size.toFixed(1))} GiB`;
  for (const { index, gib: needed } of sizes.filter((size) => size.gib >= gib)) {
    const message = `Its inputs have ${amount(needed)}, which a disk of ${gib} GiB cannot hold, so no VM was started.`;
    const fix = `Raise ${field} to hold the inputs, outputs and temporary files together, or read the inputs through mounts.`;
    fail(record, index, { kind: 'disk-full', reason: { code: 'DISK_FULL', message, fix } });
  }
  const why = isSet ? `more than ${field} holds` : 'and as much again is left for outputs';
  return gib > planned
    ? [`The disk was raised from ${planned} to ${gib} GiB: the inputs have ${amount(largest)}, ${why}.`]
    : [];
}

/** An object that two inputs name, or that lies in another's folder, is copied once. */
function copiedBytes(inputs: ItemInputs['inputs'], seen: InputsReport['seen']): number {
  const urls = new Set(inputs.map(({ url }) => url));
  const many = [...urls].filter(isMany);
  const isCovered = (url: string) => many.some((other) => other !== url && standsFor(other, url));
  return [...urls].reduce((sum, url) => sum + (isCovered(url) ? 0 : (seen.get(url)?.bytes ?? 0)), 0);
}

export async function afterInputs(record: TaskRecord, report: InputsReport, context: Context): Promise<void> {
  if (record.cancelling) return finish(record, context, 'cancelled', { reason: record.cancelling });
  const missing = missingInputs(record, report);
  const [first] = missing.values();
  // A VM takes a minute to start, within which an upload that is under way would have been in time.
  if (first && record.unseenInputs?.lookAgainAt === undefined) {
    record.unseenInputs = { lookAgainAt: context.now + SOON / context.deployment.speedUp };
    const reason: Reason = {
      ...first.reason,
      fix: `It is looked for once more in a minute. ${first.reason.fix}`,
    };
    return announce(record, context, 'blocked', { reason });
  }
  record.unseenInputs = undefined;
  for (const [index, failure] of missing) fail(record, index, failure);

  const notes = await fitDisk(record, report, context);
  if (report.fault)
    notes.push(`Not all inputs were checked, or counted for the disk's size. ${report.fault}`);
  if (notes.length > 0) record.firstNotes = [...(record.firstNotes ?? []), ...notes];
  if (record.items.every(({ outcome }) => outcome))
    return finish(record, context, 'failed', whyFailed(record));
  await startOrHold(record, context);
}
