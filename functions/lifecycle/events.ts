import { z } from 'zod';
import { usageSchema } from '../job/usage.ts';
import type { Reason } from '../problem.ts';
import { LIVE_STATES, TERMINAL_STATES } from '../states.ts';

/** An object whose unknown fields are kept, since a later release may have stored them. Its type omits them. */
export function stored<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape> {
  return z.looseObject(shape);
}

const [text, number] = [z.string(), z.number()];
export const stateSchema = z.enum([...LIVE_STATES, ...TERMINAL_STATES]);
export const variablesSchema = z.record(text, text);
export const reasonSchema = stored({ code: text, message: text, fix: text });

/** The VM of an attempt. */
export const vmSchema = stored({
  region: text,
  machineType: text,
  accelerator: stored({ type: text, count: number }).optional(),
  provisioning: z.enum(['standard', 'spot', 'flex-start']),
  /** The price of one VM, or null where it is unknown. */
  hourlyUsd: number.nullable(),
});

/** What events say of a job. */
export const jobSchema = vmSchema.extend({
  attempt: number,
  jobName: text,
  /** Only for a task that runs on several VMs at once. */
  nodes: number.optional(),
  rulebook: text,
  logsUrl: text.optional(),
});

const failedItemSchema = stored({
  /** The item's place in the request's `array`, from 0. */
  index: number,
  labels: variablesSchema,
  exitCode: number.optional(),
  reason: reasonSchema,
});

const itemResultsSchema = stored({
  total: number,
  succeeded: number,
  failed: number,
  /** Every item that did not succeed. */
  failures: z.array(failedItemSchema),
});

const transfersSchema = stored({ count: number, bytes: number, seconds: number });
export const fileTotalsSchema = stored({ inputs: transfersSchema, outputs: transfersSchema });

/** Whose a task is, and who asked. An address is there only if the hosted server verified it. */
export const senderSchema = z.object({ team: text, submittedBy: text }).partial();
export type Sender = z.infer<typeof senderSchema>;

export const statusEventSchema = stored({
  version: z.literal(1),
  taskId: text,
  run: number,
  /** Counts from 1, across runs. A conflict has 0. */
  seq: number,
  state: z.union([stateSchema, z.literal('conflict')]),
  time: text,
  labels: variablesSchema,
  group: text.optional(),
  ...senderSchema.shape,
  /** On `cancelled`: the verified address of who asked. */
  cancelledBy: text.optional(),
  ...jobSchema.partial().shape,
  reason: reasonSchema.optional(),
  errors: z
    .array(reasonSchema.extend({ field: text, patch: z.record(text, z.unknown()).optional() }))
    .optional(),
  /** On `submitted`: what the planner rounded or assumed. On a terminal event: what the runner passed over. */
  notes: z.array(text).optional(),
  exitCode: number.optional(),
  /** Null where a VM that ran has no known price. */
  costUsd: number.nullable().optional(),
  /** On a terminal event: the highest peaks and the summed times of the items, each where it is known. */
  usage: stored(usageSchema.shape).optional(),
  /** On a terminal event: what the items' latest attempts copied, where their results tell. */
  files: fileTotalsSchema.optional(),
  outputs: variablesSchema.optional(),
  items: itemResultsSchema.optional(),
  /** On a conflict: the stored task's state, and the hash of the request that was turned away. */
  storedState: stateSchema.optional(),
  requestHash: text.optional(),
});

export type TaskState = z.infer<typeof stateSchema>;
export type JobFields = z.infer<typeof jobSchema>;
export type FileTotals = z.infer<typeof fileTotalsSchema>;
export type FailedItem = z.infer<typeof failedItemSchema>;
export type ItemResults = z.infer<typeof itemResultsSchema>;
export type StatusEvent = z.infer<typeof statusEventSchema>;

export function isTerminal(state: string): boolean {
  return TERMINAL_STATES.some((terminal) => terminal === state);
}

/** The reason of a conflict with this stored task. */
export function idInUse(
  {
    state,
    run,
    turnedAway,
    turnedAwayFor,
  }: { state: TaskState; run: number; turnedAway?: string[]; turnedAwayFor?: Reason },
  messageId?: string,
): Reason {
  if (turnedAwayFor && turnedAway?.at(-1) === messageId) return turnedAwayFor;
  const restartable = isTerminal(state) && state !== 'succeeded';
  return {
    code: 'ID_IN_USE',
    message: `This id belongs to another request, whose task is ${state}. Nothing was changed.`,
    fix: restartable ? `Set "run" to ${run + 1} to replace it, or use a new id.` : 'Use a new id.',
  };
}
