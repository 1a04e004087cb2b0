// Which of a pipeline's members have to run, so that it gives what a fresh run would, and why.
import { z } from 'zod';
import { holderOf, type StoredMember, workOf } from '../../lifecycle/members/member.ts';
import type { Objects } from '../../ports.ts';
import { rememberEach } from '../../remember.ts';
import { sourceOf, urlsOf } from '../../request/files.ts';
import { parseRequest } from '../../request/parse.ts';
import { quote } from '../../request/scalars.ts';
import { item as itemSchema } from '../../request/schema.ts';
import { urlFinder } from '../../storage/many.ts';
import { standsFor } from '../../storage/urls.ts';
import { unique } from '../../words.ts';
import { invalidValue } from '../errors.ts';
import { PipelineFiles, type Urls } from './files.ts';
import type { History } from './history.ts';
import { requestOf } from './launches.ts';
import { followersOf } from './link.ts';
import { type Fields, type Member, type Pipeline, withPauses } from './pipeline.ts';
import { didYouMean } from './schema.ts';
import { stampName } from '../../job/manifest.ts';
import type { Publisher } from '../session.ts';

export const causeSchema = z.object({
  why: z
    .enum(['new', 'redo', 'changed', 'failed', 'unpublished', 'after', 'input', 'output', 'limits'])
    .describe(
      '`after`: it comes after one that runs. `input`: an input is new, replaced or gone. `output`: an output is gone or altered. `limits`: it waits, and takes the new size or limits.',
    ),
  fields: z.array(z.string()).optional().describe('With `changed`: the fields that differ.'),
  file: z.string().optional().describe('With `input` or `output`: the first object that differs.'),
});
export type Cause = z.infer<typeof causeSchema>;

export interface Past extends Pick<History, 'members' | 'live'> {
  isRedone: (member: Member) => boolean;
  /** A success stands though its request has changed. */
  keepsSuccesses?: boolean;
}

/** What `redo` may call a member: "all", its step, a value of its own, COLUMN=VALUE, STEP/VALUE, or a row's cell. */
function namesOf({ step, values, id, item = {} }: Member): string[] {
  const own = Object.entries(values).flatMap(([column, value]) => [value, `${column}=${value}`]);
  const cells = Object.values(item).flatMap((each) => Object.values(urlsOf(each)));
  return step
    ? ['all', id, step.name, [step.name, ...Object.values(values)].join('/'), ...own, ...cells]
    : [];
}

export function namedIn({ waves, kind }: Pipeline, redo: readonly string[]): Set<Member> {
  const members = redo.length > 0 ? waves.flat() : [];
  const named = new Set(members.filter((member) => namesOf(member).some((name) => redo.includes(name))));
  const found = new Set([...named].flatMap(namesOf));
  const unknown = redo.find((name) => !found.has(name));
  if (unknown === undefined) return named;
  if (kind === 'sheet')
    throw invalidValue('redo', `No row has a cell ${quote(unknown)}.`, 'Give the whole of a cell, or "all".');
  const shown = unique(
    members.flatMap(({ step, values }) => [step?.name ?? [], Object.values(values)].flat()),
  );
  throw invalidValue(
    'redo',
    `${quote(unknown)} is no step or sample of this pipeline.`,
    didYouMean(unknown, shown, 'names'),
  );
}

/** What a member reads and writes. */
interface Access extends Urls {
  from: [name: string, step: string, output: string][];
  mounts: string[];
}

const readShared = rememberEach((request: Fields) => parseRequest(request).request);

function read(pipeline: Pipeline, member: Member) {
  const item = member.item && itemSchema.parse(member.item);
  const request = item
    ? readShared(member.request)
    : parseRequest(requestOf(pipeline, { id: member.id, members: [member] }, 1)).request;
  const holders = (item ? [item] : (request.array ?? [undefined])).map((each) => ({
    inputs: { ...request.inputs, ...each?.inputs },
    outputs: { ...request.outputs, ...each?.outputs },
  }));
  const access: Access = {
    inputs: holders.flatMap(({ inputs }) => Object.entries(urlsOf(inputs))),
    outputs: holders.flatMap(({ outputs }) =>
      Object.entries(outputs).map(([name, file]): Urls['outputs'][number] =>
        typeof file === 'string' ? [name, file, false] : [name, file.url, file.optional ?? false],
      ),
    ),
    from: Object.entries(request.inputs).flatMap(([name, file]): Access['from'] => {
      const source = sourceOf(file);
      return source ? [[name, source.step, source.output]] : [];
    }),
    mounts: Object.values(request.mounts).map(({ url }) => url.replace(/\/?$/, '/')),
  };
  return { ...workOf(request, item), access, userProject: request.billingProject };
}

export const outputsOf = (pipeline: Pipeline, member: Member): Record<string, string> =>
  read(pipeline, member).outputs;

function changedFields(now: Record<string, string>, before: Record<string, string> = {}): string[] {
  // What an earlier release's member waited for is not known.
  const known: Fields = { after: now.after, ...before };
  return unique([...Object.keys(now), ...Object.keys(before)]).filter((field) => now[field] !== known[field]);
}

class Resumption {
  readonly causes = new Map<Member, Cause>();
  readonly files = new PipelineFiles();
  readonly #past: Past;
  readonly #members: Map<string, Member>;
  readonly #followers: Map<string, Member[]>;
  readonly #access = new Map<Member, Access>();
  /** Those that stay as they are though their request has changed, and those that would only take new terms. */
  readonly #outdated = new Set<Member>();
  readonly #otherTerms = new Set<Member>();
  readonly #pipeline: Pipeline;
  #userProject?: string;

  constructor(pipeline: Pipeline, past: Past) {
    [this.#pipeline, this.#past] = [pipeline, past];
    this.#members = new Map(pipeline.waves.flat().map((member) => [member.id, member]));
    this.#followers = followersOf(this.#members.values());
  }

  /** A member runs, and so does all that follows it. */
  #run(first: Member, cause: Cause): void {
    this.causes.set(first, cause);
    const reached = [first];
    for (const { id } of reached) {
      for (const follower of this.#followers.get(id) ?? []) {
        if (this.causes.has(follower)) continue;
        this.causes.set(follower, { why: 'after' });
        reached.push(follower);
      }
    }
  }

  /** The steps' members among these ids, or beyond the joins among them. */
  #through(ids: readonly string[], next: (join: Member) => readonly string[]): Member[] {
    return ids.flatMap((id) => {
      const member = this.#members.get(id);
      return !member || member.step ? (member ?? []) : this.#through(next(member), next);
    });
  }

  /** Whether a member has gone ahead of an end, as when one before it is restarted alone. Infinity is yet to come. */
  #beganBefore({ state, task, startedAt, endedAt }: StoredMember, end: number): boolean {
    if (state === 'underWay' && (this.#past.live.get(task) ?? 'blocked') === 'blocked') return false;
    return end > (startedAt ?? endedAt ?? Number.MAX_VALUE);
  }

  /** 1. What the requests and the states tell. */
  async compareRequests(): Promise<void> {
    const { members, isRedone, keepsSuccesses } = this.#past;
    /** A join has the latest end among those that it stands for. */
    const ends = new Map<string, number>();
    for await (const member of withPauses(this.#members.values())) {
      const stored = members.get(member.id);
      const latest = member.after.reduce((time, id) => Math.max(time, ends.get(id) ?? 0), 0);
      const end = stored?.state === 'underWay' ? Infinity : (stored?.endedAt ?? 0);
      ends.set(member.id, member.step ? end : latest);
      const { fingerprint, terms, access, userProject } = read(this.#pipeline, member);
      this.#access.set(member, access);
      this.#userProject ??= userProject;
      const follows = this.causes.has(member);
      const fields = changedFields(fingerprint, stored?.fingerprint).filter(
        (field) => field !== 'after' || !follows,
      );
      const stands = stored?.state === 'succeeded' || stored?.state === 'underWay';
      if (stored?.terms !== terms) this.#otherTerms.add(member);

      if (!member.step) {
        // A join has no work of its own, so only a change in whom it stands for reaches those after it.
        if (stands && fields.length > 0) this.#run(member, { why: 'changed', fields });
      } else if (!stored) this.#run(member, { why: 'new' });
      else if (isRedone(member)) this.#run(member, { why: 'redo' });
      else if (stored.state === 'unpublished') this.#run(member, { why: 'unpublished' });
      else if (fields.length > 0 && !(stands && keepsSuccesses))
        this.#run(member, { why: 'changed', fields });
      else if (!stands && !(follows && stored.failure?.reason.code === 'DEPENDENCY_FAILED'))
        this.#run(member, { why: 'failed' });
      else if (!follows && this.#beganBefore(stored, latest)) this.#run(member, { why: 'after' });
      else if (fields.length > 0) this.#outdated.add(member);
    }
  }

  /** The members that stay so far, with their records. */
  *#staying(): Generator<[Member, StoredMember, Access]> {
    for (const [member, access] of this.#access) {
      const stored = this.#past.members.get(member.id);
      if (stored && member.step && !this.causes.has(member)) yield [member, stored, access];
    }
  }

  /** 2. What the buckets hold. */
  async look(objects: Objects, stamp: string): Promise<void> {
    const all = [...this.#access.values()];
    const inputs = new Set(all.flatMap((access) => access.inputs.map(([, url]) => url)));
    const stored = [...this.#past.members.values()];
    const outputs = [
      ...all.flatMap((access) => access.outputs.map(([, url]) => url)),
      ...stored.flatMap((member) => Object.values(member.outputs ?? {})),
    ];
    const successes = stored.filter(({ id, state }) => state === 'succeeded' && this.#members.has(id));
    await this.files.list(objects, stamp, new Set([...inputs, ...outputs]), this.#userProject);
    // Rows never wait for one another, so none reads what another wrote.
    await this.files.recall(objects, successes, this.#pipeline.kind === 'pipeline' ? inputs : []);
  }

  /** 3. Inputs that are not what was read. */
  async compareInputs(): Promise<void> {
    for await (const [member, stored, access] of withPauses(this.#staying())) {
      if (this.#outdated.has(member)) continue;
      const from = access.from.map(([name, , output]): [string, string, string[]] => {
        const sources = this.#through(member.sources?.[name] ?? [], ({ after }) => after);
        return [name, output, sources.map(({ id }) => id)];
      });
      const file = this.files.changedInput(stored, access, from);
      if (file) this.#run(member, { why: 'input', file });
    }
  }

  /** Whether an output is final, or something that reads it has yet to run. */
  #isWanted(writer: Member, { name, url }: { name: string; url: string }, followers: Member[]): boolean {
    const hasToRun = (reader: Member) =>
      this.causes.has(reader) || this.#past.members.get(reader.id)?.state !== 'succeeded';
    const takes = (each: string) => standsFor(each, url) || standsFor(url, each);
    const readers = followers.filter((follower) => {
      const { inputs = [], from = [] } = this.#access.get(follower) ?? {};
      return (
        inputs.some(([, each]) => takes(each)) ||
        from.some(([, step, output]) => step === writer.step?.name && output === name)
      );
    });
    // A mount may hold far more than its task reads, so it keeps no output from being final.
    const mounting = followers.filter((follower) => this.#access.get(follower)?.mounts.some(takes));
    return readers.length === 0 || [...readers, ...mounting].some(hasToRun);
  }

  /** 4. Outputs that are gone or altered. Making one again may need those before it, and reruns those beside it. */
  compareOutputs(): void {
    const followerIds = ({ id }: Member) => this.#followers.get(id)?.map((follower) => follower.id) ?? [];
    const damaged = [...this.#staying()]
      .filter(([, { state }]) => state === 'succeeded')
      .map(([member, stored, access]) => ({ member, files: this.files.damagedOutputs(stored, access) }))
      .filter(({ files }) => files.length > 0)
      .reverse();
    for (let before = -1; before !== this.causes.size;) {
      before = this.causes.size;
      for (const { member, files } of damaged) {
        if (this.causes.has(member)) continue;
        const followers = this.#through(followerIds(member), followerIds);
        const file = files.find((each) => this.#isWanted(member, each, followers));
        if (file) this.#run(member, { why: 'output', file: file.url });
      }
    }
  }

  /** 5. What is published again though nothing after it has to be. An array that waits is replaced whole. */
  addWaiting(): void {
    const { members, live } = this.#past;
    const replaced = new Set<string | undefined>();
    for (const stored of members.values()) {
      const [member, task] = [this.#members.get(stored.id), holderOf(stored)];
      const isOther =
        !member || this.causes.has(member) || (this.#otherTerms.has(member) && !this.#outdated.has(member));
      if (task !== undefined && (live.get(task) ?? 'running') !== 'running' && isOther) replaced.add(task);
    }
    for (const member of this.#members.values()) {
      const { state, task } = members.get(member.id) ?? {};
      const isDue = member.step
        ? state === 'underWay' && replaced.has(task)
        : state !== 'succeeded' && state !== 'underWay';
      if (isDue && !this.causes.has(member)) this.causes.set(member, { why: member.step ? 'limits' : 'new' });
    }
  }

  notes(): string[] {
    const open = [...this.#access].filter(
      ([member]) => this.causes.has(member) || this.#past.members.get(member.id)?.state !== 'succeeded',
    );
    const writersOf = urlFinder(open.flatMap(([, { outputs }]) => outputs.map(([, url]) => url)));
    const outdated = [...this.#outdated].filter((member) => !this.causes.has(member)).length;
    return [
      ...(outdated > 0 ? [`Kept though their request has changed: ${outdated}.`] : []),
      ...this.files.notes((url) => writersOf(url).length > 0),
    ];
  }
}

/** The members that have to run, each with its cause. */
export async function resume(
  { objects, store }: Pick<Publisher, 'objects' | 'store'>,
  pipeline: Pipeline,
  past: Past,
): Promise<{ causes: Map<Member, Cause>; notes: string[] }> {
  const fresh: Cause = { why: 'new' };
  if (past.members.size === 0)
    return { causes: new Map(pipeline.waves.flat().map((member) => [member, fresh])), notes: [] };
  const resumption = new Resumption(pipeline, past);
  await resumption.compareRequests();
  await resumption.look(objects, stampName(pipeline.id, store));
  await resumption.compareInputs();
  resumption.compareOutputs();
  resumption.addWaiting();
  return { causes: resumption.causes, notes: resumption.notes() };
}
