/** How a pipeline's task tells what the present members wrote from what earlier runs and dropped rows left. */
import { z } from 'zod';
import { shortHash } from '../hash.ts';
import type { StoredObject } from '../ports.ts';
import { WORK } from './places.ts';
import type { Owned } from '../teams.ts';

/**
 * For each input, what the members before the task wrote there, in their order. Without a checksum, the URL is an
 * output as it was declared, since the member's files are not known. Its `results` then tell them from leftovers.
 */
export const manifestSchema = z.record(
  z.string(),
  z.array(
    z.object({ url: z.string(), crc32c: z.string().optional(), results: z.array(z.string()).optional() }),
  ),
);
export type Manifest = z.infer<typeof manifestSchema>;

/** What the members before a task or an item wrote. */
export const handoverSchema = z.object({
  /** A short manifest itself, or the URL of a longer one. */
  manifest: manifestSchema.optional(),
  url: z.string().optional(),
  /** For the inputs with `from`: each one's variable, and the size of them all. */
  paths: z.record(z.string(), z.string()),
  bytes: z.number(),
});
export type Handover = z.infer<typeof handoverSchema>;

const STAMP = 'batchwright-pipeline';
const WRITER = 'batchwright-result';

/** The name by which a pipeline stamps. Two teams' pipelines may share an id and a bucket. */
export const stampName = (id: string, { team }: Owned): string =>
  team === undefined ? id : JSON.stringify([team, id]);

/** The metadata of an object that a pipeline writes. It covers the name, so a copy under another is nobody's. */
export function stampOf(pipeline: string, url: string): Record<string, string> {
  return { [STAMP]: shortHash(JSON.stringify([pipeline, url]), 16) };
}

/** Further metadata, which tells which attempt wrote the object. */
export function signatureOf(resultUrl: string): Record<string, string> {
  return { [WRITER]: shortHash(resultUrl, 16) };
}

/** Whether an object within a declared output is of the attempt that left these results, as far as can be told. */
export function mayBeOf({ metadata }: StoredObject, results: readonly string[] | undefined): boolean {
  const writer = metadata?.[WRITER];
  return !writer || !results || results.some((url) => signatureOf(url)[WRITER] === writer);
}

export function isStamped({ url, metadata }: StoredObject, pipeline: string): boolean {
  return metadata?.[STAMP] !== undefined && metadata[STAMP] === stampOf(pipeline, url)[STAMP];
}

/** Holds a numbered folder for each file of an input with `from`, so that a pattern gives them in order. */
export const fromFolder = (input: string): string => `${WORK}/from/${input}`;
