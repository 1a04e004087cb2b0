// A request's types, which all follow from its schema.
import type { z } from 'zod';
import { unique } from '../words.ts';
import type { item, requestSchema } from './schema.ts';

/** A schema's input as programs write it: lists may be read-only, and an absent field is left out. */
type Written<T> = T extends string | number | boolean
  ? T
  : T extends readonly (infer Entry)[]
    ? readonly Written<Entry>[]
    : { [Key in keyof T]: Written<Exclude<T[Key], null>> };

/** A request in any of its spellings. The functions check the values; this type catches misspelt fields. */
export interface RequestInput extends Written<z.input<typeof requestSchema>> {}
export interface ResourcesInput extends NonNullable<RequestInput['resources']> {}
export interface ItemInput extends Written<z.input<typeof item>> {}

/** Each field read by itself. Nothing is required yet, since defaults may follow. */
export type Given = z.output<typeof requestSchema>;
export type GivenResources = NonNullable<Given['resources']>;

/** `tidy` puts the sizes in whole units. The planner resolves the names against the catalogue. */
export interface Resources extends Omit<GivenResources, 'memory' | 'bootDisk' | 'disk' | 'provisioning'> {
  provisioning?: Exclude<GivenResources['provisioning'], 'preemptible'>;
  memoryMib?: number;
  bootDisk?: { sizeGib?: number; type?: string; image?: string };
  disk?: { sizeGib: number; type?: string };
}

type NeverAbsent = 'env' | 'secrets' | 'inputs' | 'outputs' | 'mounts' | 'labels' | 'retry';

/** A request in its one tidy spelling. What it left out is left out here too, so rules can fill it. */
export interface TaskRequest
  extends
    Omit<Given, NeverAbsent | 'resources' | 'timeout' | 'queueTimeout'>,
    Required<Pick<Given, NeverAbsent>> {
  resources: Resources;
  timeoutSeconds?: number;
  queueTimeoutSeconds?: number;
}

export type Item = z.output<typeof item>;
export type Variables = TaskRequest['env'];
export type Container = NonNullable<TaskRequest['containers']>[number];
export type Group = NonNullable<TaskRequest['group']>;
export type Network = NonNullable<TaskRequest['network']>;
export type RetryPolicy = TaskRequest['retry'];
export type Provisioning = NonNullable<Resources['provisioning']>;
/** The members that a task or an item waits for, and those that write each of its inputs. */
export type Waits = Pick<NonNullable<TaskRequest['pipeline']>, 'after' | 'sources'>;
export type Arch = NonNullable<Resources['arch']>;

/** A join waits for other tasks and runs nothing. */
export function isJoin(
  request: Pick<Given, 'after' | 'pipeline' | 'script' | 'command' | 'containers'>,
): boolean {
  return (
    (request.after ?? request.pipeline) !== undefined &&
    !(request.script ?? request.command ?? request.containers)
  );
}

/** What a member waits for, whether it is the whole task or one of a part's items. */
export function waitsOf({ pipeline }: Pick<Given, 'pipeline'>, item = 0): Waits {
  return pipeline?.waits?.[item] ?? pipeline ?? {};
}

/** Every task or member that must end before the task starts. */
export function awaitedIds({ after = [], pipeline }: Pick<Given, 'after' | 'pipeline'>): string[] {
  return unique([after, ...(pipeline?.waits ?? [pipeline]).map((each) => each?.after ?? [])].flat());
}

/** What the task runs, in order, however the request wrote it. A join has none. */
export function containersOf({ containers, image, script, command }: TaskRequest): Container[] {
  return containers ?? (image === undefined ? [] : [{ image, script, command }]);
}
