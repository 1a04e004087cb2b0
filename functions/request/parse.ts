import type { Problem } from '../problem.ts';
import { rememberEach } from '../remember.ts';
import { contradictions, omissions } from './consistency.ts';
import { applyDefaults } from './defaults.ts';
import { MAX_ERRORS, problemAt, readFields } from './fields.ts';
import { checkLimits } from './limits.ts';
import { nearest } from './nearest.ts';
import { isRecord } from '../is-record.ts';
import { Mistake } from './scalars.ts';
import type { Given } from './schema.ts';
import { tidy } from './tidy.ts';
import type { Reading } from './types.ts';

type Read = { given: Given; errors: Problem[] };

/** Errors travel in status events, so there are only so many. */
export function bounded(errors: Problem[]): Problem[] {
  if (errors.length <= MAX_ERRORS) return errors;
  const more = new Mistake(
    'has more mistakes than are listed',
    'Correct these, and check it again.',
    'MORE_ERRORS',
  );
  return [...errors.slice(0, MAX_ERRORS - 1), problemAt([], more)];
}

function read(value: unknown): Read & { whole: boolean } {
  const errors = checkLimits(value);
  return errors.length > 0
    ? { given: {}, errors, whole: false }
    : { ...readFields(value), whole: isRecord(value) };
}

function readDefaults(value: unknown): Read {
  const { given, errors } = read(value);
  const { id, run, after, array, ...rest } = given;
  const notShared = new Mistake('belongs to one task, and can have no default', 'Remove it.');
  for (const [name, found] of Object.entries({ id, run, after, array })) {
    if (found !== undefined) errors.push(problemAt([name], notShared));
  }
  return { given: rest, errors: [...errors, ...contradictions(rest)] };
}

/** The same rules' defaults fill every request, so each is read once. */
const knownDefaults = rememberEach<object, Read>(readDefaults);
const readDefaultsOnce = (value: unknown) => (isRecord(value) ? knownDefaults(value) : readDefaults(value));

/** The mistakes in a partial request that is to fill others. */
export function checkDefaults(value: unknown): Problem[] {
  return bounded(readDefaults(value).errors);
}

/**
 * Reads a request in any of its spellings, and never throws. `defaults` are partial requests, highest
 * priority first, which fill what it left out.
 */
export function parseRequest(value: unknown, defaults: readonly unknown[] = []): Reading {
  const { request, notes, filled, findErrors } = requestReader(value)(defaults);
  return { request, notes, filled, errors: findErrors() };
}

/** A reading whose mistakes have not been looked for yet. */
export type Draft = Omit<Reading, 'errors'> & { findErrors: () => Problem[] };

/** `parseRequest` in steps, for trying one request with several lists of defaults. */
export function requestReader(value: unknown): (defaults: readonly unknown[]) => Draft {
  const { given: own, errors, whole } = read(value);
  if (!whole) return () => ({ ...tidy(own), filled: [], findErrors: () => errors });
  // Pipelines that compute their dependencies may find none.
  if (own.after?.length === 0) delete own.after;
  const unread = errors.map(({ field }) => field);
  return (defaults) => {
    const fallbacks = defaults.map(readDefaultsOnce);
    const { given, filled } = applyDefaults(
      own,
      fallbacks.map((fallback) => fallback.given),
      unread,
    );
    const { request, notes } = tidy(given);
    return { request, notes, filled, findErrors: () => allErrors({ given, errors }, fallbacks) };
  };
}

function allErrors({ given, errors }: Read, fallbacks: Read[]): Problem[] {
  // A misspelt field is one mistake, and not also a missing field.
  const tried = (name: string) =>
    errors.length > MAX_ERRORS ||
    errors.some(
      ({ code, field }) =>
        `${field}.`.startsWith(`${name}.`) ||
        (code === 'UNKNOWN_FIELD' && !field.includes('.') && nearest(field, [name])),
    );
  const inDefaults = fallbacks
    .flatMap((fallback) => fallback.errors)
    .map((error) => ({ ...error, message: `In a default: ${error.message}` }));
  return bounded([...errors, ...omissions(given, tried), ...contradictions(given), ...inDefaults]);
}
