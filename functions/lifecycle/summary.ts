import { z } from 'zod';
import { usageSchema } from '../job/usage.ts';
import { reasonSchema, senderSchema, stateSchema, variablesSchema, vmSchema } from './events.ts';
import { sizeSchema, costOfAllRuns, meteredSchema, mostVms, totalCost, type History } from './record.ts';
import { combinedUsage } from './usage.ts';

const vmOnly = vmSchema.strip();

/** The small part of a record that listings read. Its times are milliseconds since 1970. */
export const summarySchema = z.object({
  id: z.string(),
  ...senderSchema.shape,
  run: z.number(),
  state: stateSchema,
  requestHash: z.string().nullable(),
  labels: variablesSchema,
  group: z.string().optional(),
  /** The pipeline, sheet or dsub job whose members it runs. */
  pipeline: z.string().optional(),
  isJoin: z.boolean().optional(),
  createdAt: z.number(),
  startedAt: z.number().optional(),
  endedAt: z.number().optional(),
  /** Why the task waits, is tried again or did not succeed. */
  reason: reasonSchema.optional(),
  attempts: z.number(),
  /** How many of the attempts lost their Spot VM. */
  preemptions: z.number().optional(),
  /** The admins' pools in which it waits for a place, each as NAME or NAME/VALUE. */
  queues: z.array(z.string()).optional(),
  /** The VM of the latest attempt. */
  vm: vmOnly.optional(),
  /** How many VMs the task's job has, or may have, while it runs. */
  vms: z.number().optional(),
  costUsd: z.number().nullable(),
  /** The cost of this run and of all earlier ones. */
  totalCostUsd: z.number().nullable(),
  /** The live attempt's cost, which the ledger gets only at its end. */
  spending: meteredSchema.optional(),
  /** The key of the task's kind, and a name for it: the request's `kind`, or else its name or its image. */
  kind: z.string().optional(),
  kindName: z.string().optional(),
  /** What each item claimed in the latest attempt, and what the items that succeeded used. */
  claimed: sizeSchema.optional(),
  usage: usageSchema.optional(),
  /** Only an array has items. */
  items: z
    .object({ total: z.number(), succeeded: z.number(), failed: z.number(), skipped: z.number().optional() })
    .optional(),
});

export type TaskSummary = z.infer<typeof summarySchema>;

export const cameAfterFailure = ({ reason }: Pick<TaskSummary, 'reason'>): boolean =>
  reason?.code === 'DEPENDENCY_FAILED';

/** One failure can take many dependants with it, and those have nothing to mend. */
export const isOwnFailure = (task: Pick<TaskSummary, 'state' | 'reason'>): boolean =>
  task.state === 'rejected' || (task.state === 'failed' && !cameAfterFailure(task));

export function summaryOf(record: History): TaskSummary {
  const { taskId, run, state, requestHash, terms, createdAt, endedAt, attempts, items } = record;
  const count = (outcome: string) => items.filter((item) => item.outcome === outcome).length;
  const latest = attempts.at(-1);
  return {
    id: taskId,
    team: record.team,
    submittedBy: record.submittedBy,
    run,
    state,
    requestHash,
    labels: terms.labels,
    group: terms.group?.name,
    pipeline: terms.pipeline?.id,
    isJoin: terms.isJoin || undefined,
    createdAt,
    startedAt: attempts.find(({ startedAt }) => startedAt !== undefined)?.startedAt,
    endedAt,
    reason: record.events.at(-1)?.reason,
    attempts: attempts.length,
    preemptions: attempts.filter(({ reason }) => reason?.code === 'PREEMPTED').length || undefined,
    queues:
      latest?.place === 'wanted' && endedAt === undefined
        ? latest.pools?.flatMap(({ kind, name, value }) =>
            kind === 'pool' ? (value === undefined ? name : `${name}/${value}`) : [],
          )
        : undefined,
    vm: latest && vmOnly.parse(latest),
    vms: latest && state === 'running' ? mostVms(latest) : undefined,
    costUsd: totalCost(record),
    totalCostUsd: costOfAllRuns(record),
    spending: latest && latest.endedAt === undefined ? meteredSchema.parse(latest) : undefined,
    kind: terms.kind?.key,
    kindName: terms.kind?.name,
    claimed: latest?.claimed,
    usage: combinedUsage(items.map(({ outcome, usage }) => (outcome === 'succeeded' ? usage : undefined))),
    items: terms.isArray
      ? {
          total: items.length,
          succeeded: count('succeeded'),
          failed: count('failed'),
          skipped: items.filter(cameAfterFailure).length || undefined,
        }
      : undefined,
  };
}
