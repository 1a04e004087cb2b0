// A pipeline's member as it is stored. It outlasts the records of the tasks that ran it.
import { z } from 'zod';
import { shortHash } from '../../hash.ts';
import { fingerprintOf } from '../../job/fingerprint.ts';
import { taskKey } from '../../job/job-id.ts';
import { movedFileSchema } from '../../job/result.ts';
import type { Store, StoredDocument, Write } from '../../ports.ts';
import { urlsOf } from '../../request/files.ts';
import { requestHash } from '../../request/message.ts';
import { isJoin, type Item, type TaskRequest, type Waits, waitsOf } from '../../request/types.ts';
import { pack, packedJson } from '../documents.ts';
import { reasonSchema, stored, variablesSchema } from '../events.ts';
import { checkFormat, FORMAT } from '../formats.ts';
import { MEMBERS } from '../queries.ts';

const DAY_MS = 24 * 3_600_000;
/** After the last submission. */
export const REMEMBERED_MS: number = 400 * DAY_MS;
/** A member is kept this much longer, so that a submission renews it at most once in this time. */
const SPARE_MS = 30 * DAY_MS;

const [text, number, flag] = [z.string(), z.number(), z.boolean()];

const fileSchema = movedFileSchema.omit({ generation: true });
export type MemberFile = z.infer<typeof fileSchema>;
export const memberFilesSchema = z.object({ read: z.array(fileSchema), wrote: z.array(fileSchema) });
export type MemberFiles = z.infer<typeof memberFilesSchema>;

/** The latest submission, which the pipeline's head keeps. */
const submissionSchema = stored({
  kind: z.enum(['pipeline', 'sheet', 'dsub']),
  /** Tells it from another that was sent at the same time. */
  hash: text,
  /** How many parts there have been. */
  parts: number,
  /** What was named to run again, and the submission that first named it. */
  redo: stored({ names: z.array(text), since: number }).optional(),
  /** What a person typed, which finishes it if it was interrupted. */
  command: text.optional(),
  /** It takes over what an earlier release ran. */
  adopts: flag.optional(),
});

/** The member whose id is the pipeline's own is its head: a join over all that the last submission ran. */
export const memberSchema = stored({
  id: text,
  pipeline: text,
  /** A join has none, and the one step of a sheet or a dsub job has an empty name. */
  step: text.optional(),
  row: number.optional(),
  /** The last submission that changed it, when that was sent, and the last that had it run. */
  markedIn: number,
  sentAt: number,
  since: number,
  /** What runs it. */
  task: text,
  item: number.optional(),
  state: z.enum(['unpublished', 'underWay', 'succeeded', 'failed', 'cancelled']),
  /** While it is unpublished, the task that had it before. An interrupted submission may have left that live. */
  replaces: text.optional(),
  /** It is no longer in the pipeline. Its success counts again if it returns. */
  isDropped: flag.optional(),
  fingerprint: variablesSchema.optional(),
  /** A hash of what a task that still waits would take from a new request, though a success would not. */
  terms: text.optional(),
  outputs: variablesSchema.optional(),
  /** The members that a join stands for. */
  after: z.array(text).optional(),
  startedAt: number.optional(),
  endedAt: number.optional(),
  failure: stored({ labels: variablesSchema, exitCode: number.optional(), reason: reasonSchema }).optional(),
  /** The URLs of a success's results. Without them, its files are known only by `outputs` and its times. */
  results: z.array(text).optional(),
  /** Its results were missing at its end, or held no list, so they are not read again. */
  isUnlisted: flag.optional(),
  submission: submissionSchema.optional(),
});
export type MemberRecord = z.infer<typeof memberSchema>;

export interface StoredMember extends MemberRecord {
  /** A copy of what its results name, unless that is long. */
  files?: MemberFiles;
  /** Absent until it has a document. */
  document?: { revision: string; expireAt: number };
}

/** The task that may yet run the member, of those that were published. */
export function holderOf({ state, task, replaces }: MemberRecord): string | undefined {
  return state === 'underWay' ? task : replaces;
}

/** What decides whether a member has changed. The functions and the submitter must work it out alike. */
export function workOf(
  request: TaskRequest,
  item?: Item,
  waits: Waits = waitsOf(request),
): Required<Pick<MemberRecord, 'fingerprint' | 'terms' | 'outputs'>> {
  const { resources, retry, group, regions, zones, network, serviceAccount, pipeline } = request;
  const { timeoutSeconds, queueTimeoutSeconds, maxHourlyUsd, maxCostUsd } = request;
  const limits = [timeoutSeconds, queueTimeoutSeconds, maxHourlyUsd, maxCostUsd];
  const after = JSON.stringify([waits.after ?? [], waits.sources ?? {}, pipeline?.allowFailures ?? false]);
  const items = item ? undefined : request.array?.map((each) => fingerprintOf(request, each).hash);
  return {
    fingerprint: {
      ...(!isJoin(request) && fingerprintOf(request, item).fields),
      ...(items && { array: shortHash(items.join(), 16) }),
      after: shortHash(after, 16),
    },
    terms: requestHash([resources, retry, group, regions, zones, network, serviceAccount, limits]).slice(
      0,
      16,
    ),
    outputs: urlsOf({ ...request.outputs, ...item?.outputs }),
  };
}

const documentSchema = z.object({
  member: packedJson.pipe(memberSchema),
  files: packedJson.pipe(memberFilesSchema).nullish(),
  expireAt: z.date(),
});

export function memberFromDocument(document: StoredDocument): StoredMember {
  checkFormat('member', document);
  const { member, files, expireAt } = documentSchema.parse(document.fields);
  return {
    ...member,
    files: files ?? undefined,
    document: { revision: document.revision, expireAt: expireAt.getTime() },
  };
}

export async function readMembers(
  store: Store,
  ids: readonly string[],
): Promise<(StoredMember | undefined)[]> {
  const documents = await store.getMany(
    MEMBERS,
    ids.map((id) => taskKey(id, store)),
  );
  return documents.map((document) => document && memberFromDocument(document));
}

/** The head of the pipeline with this id, if there is one. */
export async function readHead(store: Store, id: string): Promise<StoredMember | undefined> {
  const [member] = await readMembers(store, [id]);
  return member?.pipeline === id ? member : undefined;
}

/** Fails if the member has changed since it was read. */
export function memberWrite(store: Store, { files, document, ...member }: StoredMember, now: number): Write {
  const key = taskKey(member.pipeline, store);
  const fields = {
    format: FORMAT,
    pipeline: key,
    unpublishedIn: member.state === 'unpublished' && !member.isDropped ? key : null,
    member: pack(member),
    files: files ? pack(files) : null,
    expireAt: new Date(now + REMEMBERED_MS + SPARE_MS),
  };
  const target = { collection: MEMBERS, id: taskKey(member.id, store), fields };
  return document ? { kind: 'set', ...target, ifRevision: document.revision } : { kind: 'create', ...target };
}
