// A pipeline as it was last submitted, put together from its members and their tasks' requests.
import pMap from 'p-map';
import { isRecord } from '../../is-record.ts';
import type { StoredMember } from '../../lifecycle/members/member.ts';
import { UserError } from '../../problem.ts';
import { parseRequest } from '../../request/parse.ts';
import { quote } from '../../request/scalars.ts';
import { item as itemSchema } from '../../request/schema.ts';
import { type Group, waitsOf } from '../../request/types.ts';
import { unique } from '../../words.ts';
import type { Session } from '../session.ts';
import { storedRequest } from '../task.ts';
import { listMembers } from './history.ts';
import { inWaves } from './link.ts';
import type { Fields, Member, Pipeline } from './pipeline.ts';

/** What a submission adds to a member's request. */
const ADDED = ['id', 'run', 'rerun', 'pipeline'];
const without = (request: Fields, fields: string[]): Fields =>
  Object.fromEntries(Object.entries(request).filter(([field]) => !fields.includes(field)));

/** The request of a member that ran as an item. */
function withItem(shared: Fields, item: unknown): Fields {
  const request = { ...shared };
  for (const [field, own] of Object.entries(isRecord(item) ? item : {}))
    request[field] = { ...(isRecord(shared[field]) && shared[field]), ...(isRecord(own) && own) };
  return request;
}

/** `limits` replace those of its group. Throws a `UserError` if only its own file can tell what it is. */
export async function storedPipeline(
  session: Session,
  id: string,
  limits: Partial<Group>,
): Promise<Pipeline> {
  const all = new Map<string, StoredMember>();
  for await (const member of listMembers(session.store, id, false))
    if (!member.isDropped) all.set(member.id, member);
  const { kind = 'pipeline', command } = all.get(id)?.submission ?? {};
  function refuse(why: string): never {
    const fix = `Submit its file again, and it goes on where it stopped${command ? `: ${command}` : '.'}`;
    throw new UserError(`${quote(id)} cannot be resumed from what is stored, since ${why}. ${fix}`);
  }
  if ([...all.values()].some(({ state }) => state === 'unpublished')) refuse('not all of it has arrived');

  const working = [...all.values()]
    .filter(({ step }) => step !== undefined)
    .sort((a, b) => (a.row ?? 0) - (b.row ?? 0) || a.id.localeCompare(b.id));
  async function read(task: string) {
    const sent = storedRequest(await session.read(task));
    if (Object.keys(sent).length === 0) refuse(`the record of ${quote(task)} has expired`);
    const { pipeline, group } = parseRequest(sent).request;
    const items: unknown[] = Array.isArray(sent.array) ? sent.array : [];
    return { fields: without(sent, ADDED), items, pipeline, group };
  }
  const ids = unique(working.map(({ task }) => task));
  const tasks = new Map(
    await pMap(ids, async (task) => [task, await read(task)] as const, { concurrency: 16 }),
  );
  const latest = working.toSorted((a, b) => b.since - a.since)[0];
  const group = { name: id, ...(latest && tasks.get(latest.task)?.group), ...limits };

  const steps = new Map<string, Pipeline['steps'][number]>();
  /** Rows share an array only if their request is the same object. */
  const sizes = new Map<string, Fields>();
  const members: Member[] = [];
  for (const { id: own, task, item, row, step: name = '' } of working) {
    const { fields = {}, items = [], pipeline } = tasks.get(task) ?? {};
    const { after = [], sources } = waitsOf({ pipeline }, item);
    const allowFailures = pipeline?.allowFailures;
    const step = steps.get(name) ?? { name, each: [], after: [], allowFailures, tasks: 0 };
    steps.set(name, step);
    step.tasks++;
    const member = { id: own, step, values: {}, row, after, sources };
    if (item === undefined) {
      members.push({ ...member, request: { ...fields, group } });
      continue;
    }
    const shared = { ...without(fields, ['array', 'parallelism']), group };
    const key = JSON.stringify(shared);
    if (!sizes.has(key)) sizes.set(key, shared);
    members.push(
      kind === 'sheet'
        ? { ...member, request: sizes.get(key) ?? shared, item: itemSchema.parse(items[item]) }
        : { ...member, request: withItem(shared, items[item]) },
    );
  }

  const { fields: joinFields } = await read(id);
  const known = new Set(members.map((member) => member.id));
  // This goes on over the joins that it adds.
  for (const member of members) {
    for (const join of member.after.filter((other) => !known.has(other))) {
      known.add(join);
      const after = all.get(join)?.after ?? refuse(`${quote(join)} is not on record`);
      members.push({ id: join, values: {}, request: joinFields, after });
    }
  }
  return {
    id,
    kind,
    group,
    steps: [...steps.values()],
    waves: inWaves(members).waves,
    joinFields,
    notes: [],
    unit: 'row',
    locate: (_members, errors, problems) => errors.forEach((error) => problems.add(error)),
  };
}
