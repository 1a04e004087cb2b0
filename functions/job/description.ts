/** What the runner is told of a task. Both the job and the runner's bundle use this file. */
import { z } from 'zod';
import { handoverSchema } from './manifest.ts';

/** As a request has them, which is their shortest form. */
const files = z.record(
  z.string(),
  z.union([
    z.string(),
    z
      .object({
        url: z.string(),
        content: z.string(),
        path: z.string(),
        from: z.string(),
        optional: z.boolean(),
        onFailure: z.union([z.boolean(), z.literal('last')]),
      })
      .partial(),
  ]),
);

/** What an array's item may have of its own. */
const itemSchema = z
  .object({
    inputs: files,
    outputs: files,
    /** Starts the name of the checkpoints' folder, below their mount. */
    checkpoints: z.string(),
    /** Its place in the array, where an output keeps only the last attempt's files. */
    item: z.number(),
    /** An item's is added to the task's. */
    handovers: z.array(handoverSchema.omit({ bytes: true })),
  })
  .partial();
export type ItemDescription = z.infer<typeof itemSchema>;

export const descriptionSchema = itemSchema.extend({
  workBucket: z.string(),
  jobId: z.string(),
  billingProject: z.string().optional(),
  /** The hash of the archive that becomes the working directory. */
  code: z.string().optional(),
  /** The id of the pipeline that the task is of. */
  pipeline: z.string().optional(),
  containers: z.array(
    z.object({
      script: z.string().optional(),
      /** Whether a shell starts it, and notes how it ended. */
      supervised: z.boolean(),
      ignoreError: z.boolean().optional(),
      exitCodeFrom: z.string().optional(),
    }),
  ),
  mounts: z.array(z.object({ name: z.string(), url: z.string(), path: z.string(), writable: z.boolean() })),
  /** What Docker must find in place, by the containers' paths. */
  folders: z.array(z.string()),
  emptyFiles: z.array(z.string()),
  /** Whether a budget may hold back the items that have yet to start. */
  hasGate: z.boolean().optional(),
  hasNodes: z.boolean(),
  rightSized: z.boolean(),
  lendsShell: z.boolean(),
  /** Whether other items keep their checkpoints under the same id. */
  sharesCheckpoints: z.boolean(),
});
export type Description = z.infer<typeof descriptionSchema>;

/** With a number from 0, the variables that hold the pieces of an item's description. */
export const ITEM_VARIABLE = 'BATCHWRIGHT_FILES_';

/**
 * Linux takes 128 KiB in one argument or variable, and a character takes up to four bytes. The mark keeps a piece
 * from being taken for a path or an option.
 */
export function piecesOf(description: Description | ItemDescription): string[] {
  const text = JSON.stringify(description);
  return text === '{}' ? [] : (text.match(/.{1,30000}/gsu) ?? []).map((piece) => `+${piece}`);
}

/** An item's file replaces a shared one of its name. */
export function readDescription(sharedPieces: string[], itemPieces: string[]): Description {
  const join = (pieces: string[]): unknown =>
    JSON.parse(pieces.map((piece) => piece.slice(1)).join('') || '{}');
  const [shared, item] = [descriptionSchema.parse(join(sharedPieces)), itemSchema.parse(join(itemPieces))];
  return {
    ...shared,
    ...item,
    handovers: [...(shared.handovers ?? []), ...(item.handovers ?? [])],
    inputs: { ...shared.inputs, ...item.inputs },
    outputs: { ...shared.outputs, ...item.outputs },
  };
}
