// A pipeline's tasks differ in their ids, scripts, variables and files, which most rules cannot tell apart.
import { isRecord } from '../is-record.ts';
import { rememberAnswers } from '../remember.ts';
import { checkLimits } from '../request/limits.ts';
import { readFields } from '../request/fields.ts';
import { tidy } from '../request/tidy.ts';
import type { Variables } from '../request/types.ts';
import type { Rulebook } from '../rulebook/rulebook.ts';
import { applyRequestRules, factsAskedIn, type Ruling } from './policy.ts';
import type { PlanOptions } from './types.ts';

const OWN_FIELDS = new Set(['id', 'run', 'name', 'script', 'command', 'env', 'inputs', 'outputs']);
/** The facts that a stand-in lacks. It keeps the files' buckets, and the names that defaults must leave alone. */
const OWN_FACTS = new Set(['id', 'name', 'env']);

const blanked = (variables: Variables, blank: (value: string) => string) =>
  Object.fromEntries(Object.entries(variables).map(([name, value]) => [name, blank(value)]));
const bucketOf = (url: string) => url.split('/', 3).join('/');

const rememberRuling = rememberAnswers<Promise<Ruling>>();

/**
 * What `applyRequestRules` gives, from its ruling on a stand-in for all the tasks that are alike. Undefined where
 * a stand-in would not do, or has a mistake to word.
 */
export async function ruleAlike(
  value: unknown,
  rulebook: Rulebook,
  options: PlanOptions,
): Promise<Ruling | undefined> {
  if (factsAskedIn(rulebook.rules.request).some((fact) => OWN_FACTS.has(fact))) return undefined;
  // `after` and `array` are checked against the task's own id and outputs.
  if (!isRecord(value) || value.after || value.array || checkLimits(value).length > 0) return undefined;

  const sent: Record<string, unknown> = {};
  const standIn: Record<string, unknown> = {};
  for (const field in value) (OWN_FIELDS.has(field) ? sent : standIn)[field] = value[field];
  const { given: own, errors } = readFields(sent);
  if (errors.length > 0 || tidy(own).notes.length > 0) return undefined;

  if (own.name !== undefined) standIn.name = 'name';
  if (own.script) standIn.script = 'true';
  if (own.command) standIn.command = ['true'];
  if (own.env) standIn.env = blanked(own.env, () => '');
  if (own.inputs) standIn.inputs = blanked(own.inputs, bucketOf);
  if (own.outputs) standIn.outputs = blanked(own.outputs, bucketOf);
  const { deployment, adjust, brief } = options;
  const ruling = await rememberRuling(rulebook, [standIn, deployment, adjust, brief], () =>
    applyRequestRules(standIn, rulebook, options),
  );
  if (ruling.errors.length > 0) return undefined;

  const request = { ...ruling.request };
  Object.assign(request, own);
  for (const kind of ['env', 'inputs', 'outputs'] as const) {
    if (own[kind]) request[kind] = { ...ruling.request[kind], ...own[kind] };
  }
  return { ...ruling, request };
}
