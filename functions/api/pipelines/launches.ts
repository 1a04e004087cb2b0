// The tasks that run some members. Many alike become the items of arrays, whose VMs run one after another.
import { isRecord } from '../../is-record.ts';
import { MAX_REQUEST_BYTES } from '../../request/limits.ts';
import { present } from '../../request/scalars.ts';
import { MAX_ITEMS } from '../../request/schema.ts';
import { append, counted, listed, unique } from '../../words.ts';
import { prefixOf, throughJoins } from './joins.ts';
import {
  commonEntries,
  DEFAULT_VMS,
  type Fields,
  type Member,
  type Pipeline,
  type RequestWithId,
  withPauses,
} from './pipeline.ts';

export interface Launch {
  id: string;
  /** In a part, `members[i]` is item `i`. */
  members: readonly Member[];
  /** A part's request. It is made when it is needed, since those of a large sheet do not fit in memory together. */
  part?: () => RequestWithId;
}

const VARIABLES = ['env', 'inputs', 'outputs'] as const;
/** A label that fewer members share than this, on average, would leave the arrays too short. */
const LEAST_SHARED = 50;
/** Batch takes a job of 1 MB, where an item takes up to three times its bytes and those of what it overrides. */
const BUDGET = MAX_REQUEST_BYTES - 1024;

/** Stands for what is handed over to an item for one input, which the job holds too. */
const HANDOVER_BYTES = 650;

const isFrom = (file: unknown) => isRecord(file) && 'from' in file;
const waitsToSend = ({ after, sources }: Member) =>
  present({ after: after.length > 0 ? after : undefined, sources });
const bytesOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value) ?? '');
const entriesOf = (map: unknown) => Object.entries(isRecord(map) ? map : {});

/** Members that may share an array, and each one's item. */
interface Alike {
  shared: Fields;
  members: Member[];
  itemOf: (member: Member) => Fields;
}

function rowsBySize(rows: Member[]): Alike[] {
  const sizes = new Map<Fields, Member[]>();
  for (const row of rows) append(sizes, row.request, row);
  return Array.from(sizes, ([shared, members]) => ({ shared, members, itemOf: ({ item }) => item ?? {} }));
}

/** Labels stay on the job, where rules, pools and the bill see them, while together they have few values. */
async function labelsOfItems(members: Member[]): Promise<string[]> {
  const values = new Map<string, Set<unknown>>();
  for (const [name, value] of members.flatMap(({ request }) => entriesOf(request.labels)))
    values.set(name, (values.get(name) ?? new Set()).add(value));
  const [kept, moved]: [string[], string[]] = [[], []];
  for (const [name] of [...values].sort(([, a], [, b]) => a.size - b.size)) {
    const kinds = new Set<string>();
    for await (const {
      request: { labels },
    } of withPauses(members))
      kinds.add(JSON.stringify([...kept, name].map((each) => isRecord(labels) && labels[each])));
    (kinds.size > members.length / LEAST_SHARED ? moved : kept).push(name);
  }
  return moved;
}

async function membersByFields(members: Member[], notes: string[]): Promise<Alike[]> {
  const moved = await labelsOfItems(members);
  if (moved.length > 0)
    notes.push(`In arrays, ${listed(moved)} will label the items, and not the jobs and their VMs.`);

  const common = new Map<string, Fields>(VARIABLES.map((field) => [field, commonEntries(members, field)]));
  const isOwn = (field: string, [name, value]: [string, unknown]) =>
    field === 'labels'
      ? moved.includes(name)
      : !Object.hasOwn(common.get(field) ?? {}, name) && !isFrom(value);
  const half = ({ request }: Member, own: boolean): Fields =>
    Object.fromEntries(
      [...VARIABLES, 'labels'].map((field) => [
        field,
        Object.fromEntries(entriesOf(request[field]).filter((entry) => isOwn(field, entry) === own)),
      ]),
    );
  const kinds = new Map<string, Alike>();
  for await (const member of withPauses(members)) {
    const shared = { ...member.request, id: undefined, ...half(member, false) };
    const key = JSON.stringify(shared);
    if (!kinds.get(key)?.members.push(member))
      kinds.set(key, { shared, members: [member], itemOf: (each) => half(each, true) });
  }
  return [...kinds.values()];
}

/** Cuts members into arrays that a request and a job can hold. */
async function cut({ shared, members, itemOf }: Alike): Promise<Member[][]> {
  const overridden = new Map<string, number>();
  const parts: Member[][] = [];
  let bytes = Infinity;
  for await (const member of withPauses(members)) {
    const item = itemOf(member);
    for (const field of VARIABLES) {
      const defaults = isRecord(shared[field]) ? shared[field] : {};
      for (const [name] of entriesOf(item[field]))
        if (!overridden.has(name)) overridden.set(name, bytesOf(defaults[name]));
    }
    const waits = bytesOf(waitsToSend(member)) + entriesOf(member.sources).length * HANDOVER_BYTES;
    const own =
      bytesOf(item) + bytesOf(member.id) + waits + [...overridden.values()].reduce((a, b) => a + b, 2);
    if (bytes + own > BUDGET || parts.at(-1)?.length === MAX_ITEMS) {
      parts.push([]);
      bytes = bytesOf(shared) + 2 * bytesOf(member.id);
    }
    parts.at(-1)?.push(member);
    bytes += own;
  }
  return parts;
}

const alone = (member: Member): Launch => ({ id: member.id, members: [member] });

/**
 * An array has one `maxCostUsd`, and one call reads all that it waits for, which behind a join may be any number. Its
 * rows also wait for one another, so a later step has arrays only where its rows would share VMs.
 */
function runsAsArrays({ steps, group }: Pipeline, members: Member[], joins: Set<string>): boolean {
  const [first] = members;
  const rows = steps.find(({ name }) => name === first?.step?.name)?.tasks ?? 0;
  const sharesVms = rows > Math.max(DEFAULT_VMS, group.parallelism ?? 0);
  const canShare = ({ after, request }: Member) =>
    !request.array && !request.nodes && !request.maxCostUsd && !after.some((id) => joins.has(id));
  return members.length > MAX_ITEMS && (sharesVms || !first?.after.length) && members.every(canShare);
}

/** The launches in waves, each after those that it waits for. `parts` were made before. */
export async function launchesOf(
  pipeline: Pipeline,
  isToRun: (member: Member) => boolean = () => true,
  parts = 0,
): Promise<{ waves: Launch[][]; parts: number; notes: string[] }> {
  const joins = new Set(pipeline.waves.flat().flatMap(({ id, step }) => (step ? [] : id)));
  const isSheet = pipeline.kind === 'sheet';
  const notes: string[] = [];

  async function* launch(name: string, members: Member[]): AsyncGenerator<Launch> {
    const share = pipeline.group.parallelism === undefined ? DEFAULT_VMS / members.length : 1;
    if (share < 1) {
      const rows = counted(members.length, 'row') + (name && ` of ${name}`);
      notes.push(
        `The ${rows} take turns on about ${DEFAULT_VMS} VMs.${pipeline.kind === 'dsub' ? '' : ' For another number, set parallelism.'}`,
      );
    }
    for (const alike of isSheet ? rowsBySize(members) : await membersByFields(members, notes)) {
      for (const some of await cut(alike)) {
        if (!isSheet && some.length === 1) {
          yield* some.map(alone);
          continue;
        }
        const id = `${prefixOf(pipeline.id)}/${name && `${name}.`}part-${++parts}`;
        const width = share < 1 && { parallelism: Math.ceil(share * some.length) };
        yield {
          id,
          members: some,
          part: () => ({ ...alike.shared, ...width, id, array: some.map(alike.itemOf) }),
        };
      }
    }
  }

  const waves: Launch[][] = [];
  // The members of one wave never wait for one another, so an array of them waits for nothing that waits for it.
  for (const wave of pipeline.waves) {
    const byStep = new Map<string | undefined, Member[]>(
      [undefined, ...pipeline.steps.map(({ name }) => name)].map((name) => [name, []]),
    );
    for (const member of wave.filter(isToRun)) append(byStep, member.step?.name, member);
    const launches: Launch[] = [];
    for (const [name, members] of byStep) {
      const isPacked = name !== undefined && (isSheet || runsAsArrays(pipeline, members, joins));
      for await (const each of isPacked ? launch(name, members) : members.map(alone)) launches.push(each);
    }
    waves.push(launches);
  }
  return { waves, parts, notes: unique(notes) };
}

/** The joins by which the pipeline's own id stands for these tasks. The last is its head. */
export function headOver({ id, kind, joinFields }: Pipeline, tasks: readonly string[]): Launch[] {
  const joins: Launch[] = [];
  const join = (own: string, after: string[]) => {
    joins.push({ id: own, members: [{ id: own, values: {}, request: joinFields, after }] });
    return own;
  };
  const start = `${prefixOf(id)}/${kind === 'pipeline' ? 'all.' : ''}join`;
  join(
    id,
    throughJoins(tasks, (after) => join(`${start}-${joins.length + 1}`, after)),
  );
  return joins;
}

/** The request that a submission publishes. `since` is the submission that had the members run. */
export function requestOf(pipeline: Pipeline, { id, members, part }: Launch, since: number): RequestWithId {
  const [first] = members;
  const own = { id: pipeline.id, since, ...present({ allowFailures: first?.step?.allowFailures }) };
  if (!part) return { ...first?.request, id, pipeline: { ...own, ...(first && waitsToSend(first)) } };
  const waits = first?.after.length ? { waits: members.map(waitsToSend) } : {};
  return { ...part(), pipeline: { ...own, items: members.map((member) => member.id), ...waits } };
}

/** A first submission's tasks, for `plainRequestOf`. A pipeline's members stand alone, since others name them in `after`. */
export async function plainLaunchesOf(pipeline: Pipeline): Promise<Launch[]> {
  if (pipeline.kind === 'pipeline') return pipeline.waves.flat().map(alone);
  const launches = (await launchesOf(pipeline)).waves.flat();
  return [
    ...launches,
    ...headOver(
      pipeline,
      launches.map(({ id }) => id),
    ),
  ];
}

/** The same work as an ordinary request, for people and programs that publish it themselves. */
export function plainRequestOf(pipeline: Pipeline, launch: Launch): RequestWithId {
  const { request, after = [] } = launch.members[0] ?? {};
  const readsFrom = entriesOf(request?.inputs).some(([, file]) => isFrom(file));
  if (readsFrom) return requestOf(pipeline, launch, 1);
  return launch.part?.() ?? { ...request, id: launch.id, ...(after.length > 0 && { after }) };
}
