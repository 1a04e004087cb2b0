import { z } from 'zod';
import type { Reason } from '../../problem.ts';
import { LIVE_STATES, TERMINAL_STATES, type StatusEvent } from '../events.ts';
import type { History } from '../record.ts';

const text = z.string();
const number = z.number();
const variables = z.record(text, text);
const state = z.enum([...LIVE_STATES, ...TERMINAL_STATES]);
const provisioning = z.enum(['standard', 'spot', 'flex-start']);
const accelerator = z.object({ type: text, count: number });
// Loose, because an event must be the same each time it is published, whatever else its errors hold.
const looseReason = z.looseObject({ code: text, message: text, fix: text });
const reason: z.ZodType<Reason> = looseReason;

const storedEvent = z.looseObject({
  run: number,
  seq: number,
  state: z.union([state, z.literal('conflict')]),
  time: text,
  attempt: number.optional(),
  jobName: text.optional(),
  region: text.optional(),
  machineType: text.optional(),
  accelerator: accelerator.optional(),
  provisioning: provisioning.optional(),
  hourlyUsd: number.nullable().optional(),
  rulebook: text.optional(),
  logsUrl: text.optional(),
  reason: reason.optional(),
  errors: z.array(looseReason.extend({ field: text })).optional(),
  notes: z.array(text).optional(),
  exitCode: number.optional(),
  costUsd: number.nullable().optional(),
  outputs: variables.optional(),
  items: z
    .object({
      total: number,
      succeeded: number,
      failed: number,
      failures: z.array(z.object({ index: number, labels: variables, exitCode: number.optional(), reason })),
    })
    .optional(),
  storedState: state.optional(),
  requestHash: text.optional(),
});

export const statusEventSchema: z.ZodType<StatusEvent> = storedEvent.extend({
  version: z.literal(1),
  taskId: text,
  labels: variables,
});

const attempt = z.object({
  number,
  jobId: text,
  region: text,
  machineType: text,
  series: text.optional(),
  memoryMib: number.optional(),
  accelerator: accelerator.optional(),
  provisioning,
  reserved: z.boolean(),
  hourlyUsd: number.nullable(),
  rulebook: text,
  notes: z.array(text),
  items: z.array(number),
  parallelism: number.optional(),
  plannedAt: number,
  createAfter: number.optional(),
  created: z.boolean(),
  uid: text.optional(),
  startedAt: number.optional(),
  waits: z.array(text),
  deadEnd: text.optional(),
  missingSince: number.optional(),
  abandoned: reason.optional(),
  endedAt: number.optional(),
  unconfirmed: z.boolean().optional(),
  reason: reason.optional(),
  exitCode: number.optional(),
  costUsd: number.nullable(),
});

const avoid = z
  .object({ region: text, series: text, machineType: text, acceleratorType: text, provisioning })
  .partial();

export const avoidSchema: z.ZodType<History['avoid'][number]> = avoid;

export const historySchema: z.ZodType<History> = z.object({
  taskId: text,
  run: number,
  state,
  requestHash: text.nullable(),
  nonce: text,
  createdAt: number,
  restartSentAt: number.optional(),
  cancelSentAt: number.optional(),
  turnedAway: z.array(text).optional(),
  strays: z.array(z.object({ region: text, id: text })).optional(),
  terms: z.object({
    labels: variables,
    outputs: variables,
    isArray: z.boolean(),
    isJoin: z.boolean(),
    queueTimeoutSeconds: number,
    maxCostUsd: number.optional(),
    retry: z
      .object({
        attempts: number,
        exitCodes: z.array(number),
        spotAttempts: number,
        onDemandFallback: z.boolean(),
        memoryAttempts: number,
      })
      .partial(),
  }),
  pending: z.array(text),
  items: z.array(
    z.object({
      outcome: z.enum(['succeeded', 'failed']).optional(),
      failures: z.array(z.object({ kind: text, exitCode: number.optional() })),
      memoryGrowths: number,
      reason: reason.optional(),
    }),
  ),
  attempts: z.array(attempt),
  adjust: z.object({ memoryMib: number, provisioning }).partial(),
  avoid: z.array(avoid),
  queuedSince: number.optional(),
  cancelling: reason.optional(),
  events: z.array(storedEvent),
  lastSeq: number,
  sentSeq: number,
  endedAt: number.optional(),
  dependantsWoken: z.boolean(),
});
