import { deflateSync, inflateSync } from 'node:zlib';
import { z } from 'zod';
import { taskKey } from '../../job/job-id.ts';
import type { Fields, StoredDocument } from '../../ports.ts';
import { UserError } from '../../problem.ts';
import { EVERY_TASK, labelTag, shardOf, stateTag } from '../queries.ts';
import { hasEnded, isSettled, type TaskRecord } from '../record.ts';
import { historySchema } from './history-schema.ts';

const FORMAT = 1;
const REMEMBERED_MS = 30 * 24 * 3_600_000;
/** Text is readable in the console; past this it is compressed, to keep the document under 1 MiB. */
const MAX_PLAIN_CHARACTERS = 32_000;

export interface StoredTask {
  key: string;
  record: TaskRecord;
  revision: string;
  /** When the sweep should look at it; null once it is settled. */
  dueAt: number | null;
}

function pack(value: object): string | Uint8Array {
  const text = JSON.stringify(value);
  return text.length > MAX_PLAIN_CHARACTERS ? deflateSync(text) : text;
}

const packedJson = z
  .union([z.string(), z.instanceof(Uint8Array)])
  .transform((stored): unknown =>
    JSON.parse(typeof stored === 'string' ? stored : inflateSync(stored).toString()),
  );

const documentSchema = z.object({
  request: z.string().nullable(),
  job: packedJson.pipe(z.record(z.string(), z.unknown())).nullable(),
  history: packedJson.pipe(historySchema),
  dueAt: z.number().nullable(),
});

/** Every field but `request`, which is written only when it changes. The small ones exist for queries. */
export function toFields(key: string, record: TaskRecord, dueAt: number | null): Fields {
  const { request: _request, job, ...history } = record;
  const labels = Object.entries(record.terms.labels).map(([name, value]) => labelTag(name, value));
  return {
    format: FORMAT,
    taskId: record.taskId,
    state: record.state,
    shard: shardOf(key),
    createdAt: record.createdAt,
    dueAt,
    tags: [EVERY_TASK, stateTag(record.state), ...labels],
    waitsFor: hasEnded(record) ? [] : record.pending.map(taskKey),
    expireAt: isSettled(record) ? new Date((record.endedAt ?? record.createdAt) + REMEMBERED_MS) : null,
    job: job && pack(job),
    history: pack(history),
  };
}

export function fromDocument({ id, fields, revision }: StoredDocument): StoredTask {
  if (fields.format !== FORMAT) {
    throw new UserError(
      `The task record ${id} has format ${JSON.stringify(fields.format)}, and this Batchwright reads format ${FORMAT}. Upgrade Batchwright.`,
    );
  }
  const { request, job, history, dueAt } = documentSchema.parse(fields);
  return { key: id, record: { ...history, request, job }, revision, dueAt };
}
