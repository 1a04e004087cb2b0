// Tells a task's runner what the members before it wrote.
import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import pMap from 'p-map';
import { filesOf } from '../../job/files.ts';
import { fromFolder, type Handover, type Manifest } from '../../job/manifest.ts';
import { manifestUrl } from '../../job/work-bucket.ts';
import { sourceOf, urlsOf } from '../../request/files.ts';
import type { TaskRequest, Waits } from '../../request/types.ts';
import { isOneObject, standsFor } from '../../storage/urls.ts';
import { chunksOf, unique } from '../../words.ts';
import type { TaskRecord } from '../record.ts';
import type { Services } from '../services.ts';
import { filesInResults } from './files.ts';
import { readMembers, type StoredMember } from './member.ts';

type Entry = Manifest[string][number] & { name: string; size?: number };
/** Of a member, only this much is held, since a task may come after 100,000. */
interface Source {
  endedAt: number;
  wrote: Entry[];
}

async function sourceOfMember({ objects }: Services, member: StoredMember): Promise<Source> {
  const { files, results, isUnlisted, outputs = {}, endedAt = 0 } = member;
  const known = files ?? (results && !isUnlisted ? await filesInResults(objects, results) : undefined);
  const declared = Object.entries(outputs).map(([name, url]) => ({ name, url, results }));
  return { endedAt, wrote: known?.wrote.toSorted((a, b) => (a.url < b.url ? -1 : 1)) ?? declared };
}

/** The successes among these members, and among those that the joins stand for, in their order. */
async function readSources(
  services: Services,
  ids: readonly string[],
  others: StoredMember[],
): Promise<Source[]> {
  const found: Source[][] = [];
  for (const chunk of chunksOf(ids, 200)) {
    const read = async (member: StoredMember | undefined) => {
      if (member?.after) return readSources(services, member.after, others);
      if (member?.state === 'succeeded') return [await sourceOfMember(services, member)];
      if (member) others.push(member);
      return [];
    };
    found.push(...(await pMap(await readMembers(services.store, chunk), read, { concurrency: 4 })));
  }
  return found.flat();
}

/** One file is named by its path. Several are named by a pattern that leaves out the indexes beside them. */
function pathOf(input: string, entries: Entry[]): string {
  const [first, second] = entries;
  if (first && !second && isOneObject(first.url))
    return filesOf('inputs', { [input]: first.url })[0]?.path ?? '';
  const [ending = '', other] = unique(
    entries.map(({ url }) => /\.\w+$/.exec(posix.basename(url).slice(1))?.[0]),
  );
  return `${fromFolder(input)}/*/*${other === undefined && entries.every(({ url }) => url.endsWith(ending)) ? ending : ''}`;
}

/** A manifest up to this long travels in the job, which saves storing and fetching it. */
const MOST_INLINE_BYTES = 600;

export interface Handed {
  /** Absent where no member writes any of the inputs. */
  handover?: Handover;
  /** An input with `from` that has no file. */
  empty?: string;
  /** The writers without a success. */
  others: StoredMember[];
}

/** Gathers what the `sources` wrote for the whole task, or for one of its items. */
export async function handOver(
  services: Services,
  { taskId, nonce }: TaskRecord,
  request: TaskRequest,
  sources: Waits['sources'] = {},
  item?: number,
): Promise<Handed> {
  const others: StoredMember[] = [];
  if (Object.keys(sources).length === 0) return { others };
  const handover: Handover = { paths: {}, bytes: 0 };
  const manifest: Manifest = {};
  const holders = [request, ...(request.array ?? []).filter((_, index) => index === (item ?? index))];
  let empty: string | undefined;
  for (const [input, ids] of Object.entries(sources)) {
    const writers = await readSources(services, ids, others);
    const output = sourceOf(request.inputs[input])?.output;
    const urls = holders.flatMap(({ inputs }) => urlsOf(inputs)[input] ?? []);
    const isRead = (entry: Entry) =>
      output === undefined
        ? !entry.crc32c || urls.some((each) => standsFor(each, entry.url))
        : entry.name === output;
    // Where several members wrote one name, the object is the last one's.
    const latest = new Map(
      writers
        .toSorted((a, b) => a.endedAt - b.endedAt)
        .flatMap(({ wrote }) => wrote.flatMap((each) => (each.crc32c ? [[each.url, each] as const] : []))),
    );
    const entries = unique(
      writers.flatMap(({ wrote }) => wrote.filter(isRead).flatMap((each) => latest.get(each.url) ?? each)),
    );
    manifest[input] = entries.map((entry) => ({
      url: entry.url,
      crc32c: entry.crc32c,
      results: entry.results,
    }));
    if (output === undefined) continue;
    if (entries.length === 0) empty ??= input;
    handover.paths[input] = pathOf(input, entries);
    handover.bytes += entries.reduce((sum, { size = 0 }) => sum + size, 0);
  }
  const text = JSON.stringify(manifest);
  if (Buffer.byteLength(text) <= MOST_INLINE_BYTES)
    return { handover: { ...handover, manifest }, empty, others };
  const url = manifestUrl(services.deployment, taskId, nonce, item);
  await services.objects.write(url, text, { contentType: 'application/json' });
  return { handover: { ...handover, url }, empty, others };
}

/** Parts a task's sources into those that all its items read alike, which are handed over once, and each item's own. */
export function partSources({ pipeline, array = [] }: TaskRequest): {
  shared: Waits['sources'];
  own: Waits['sources'][];
} {
  const all = pipeline?.waits?.map(({ sources = {} }) => sources);
  if (!all) return { shared: pipeline?.sources, own: [] };
  const shared = Object.fromEntries(
    Object.entries(all[0] ?? {}).filter(([input, ids]) =>
      all.every(
        (sources, item) =>
          isDeepStrictEqual(sources[input], ids) && !Object.hasOwn(array[item]?.inputs ?? {}, input),
      ),
    ),
  );
  const own = all.map((sources) =>
    Object.fromEntries(Object.entries(sources).filter(([input]) => !Object.hasOwn(shared, input))),
  );
  return { shared, own };
}
