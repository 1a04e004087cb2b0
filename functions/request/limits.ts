import type { Problem } from '../problem.ts';
import { problemAt } from './fields.ts';
import { Mistake } from './scalars.ts';

export const MAX_REQUEST_BYTES: number = 256 * 1024;
export const MAX_DEPTH = 16;
const MAX_LIST = 20_000;

function tooLarge(bytes?: number): Problem {
  const size = bytes === undefined ? 'is over' : `has ${bytes} bytes, which is over`;
  const fix = 'Put long scripts and data in a bucket and name them in inputs, or split the array.';
  return problemAt([], new Mistake(`${size} the limit of 256 KiB`, fix, 'TOO_LARGE'));
}

function checkShape(root: unknown): Problem | undefined {
  const path: string[] = [];
  // Every value takes a byte or more. Counting them ends the walk of objects that share their parts.
  let values = 0;
  const fail = (message: string, fix: string, code: string) =>
    problemAt(path.slice(0, 4), new Mistake(message, fix, code));

  function visit(value: unknown): Problem | undefined {
    if (++values > MAX_REQUEST_BYTES) return tooLarge();
    if (typeof value === 'bigint')
      return fail('is a BigInt, which JSON lacks', 'Give it as text.', 'WRONG_TYPE');
    // 1e999 is read as Infinity, and would be stored as null.
    if (typeof value === 'number' && !Number.isFinite(value))
      return fail(
        'is not a finite number',
        'Give a number, or put it in quotes if it is text.',
        'INVALID_VALUE',
      );
    if (typeof value !== 'object' || value === null) return undefined;
    if (path.length >= MAX_DEPTH) {
      return fail(`is nested more than ${MAX_DEPTH} levels deep`, 'Pass nested data as text.', 'TOO_DEEP');
    }
    if (Array.isArray(value) && value.length > MAX_LIST) {
      return fail(
        `has more than ${MAX_LIST} entries`,
        'Pass long lists in a file, or split the task.',
        'TOO_LARGE',
      );
    }
    for (const [key, inner] of Object.entries(value)) {
      path.push(key);
      // Assigning to this key stores nothing, so it would be lost further on.
      const problem =
        key === '__proto__' ? fail('is a reserved name', 'Rename it.', 'RESERVED_NAME') : visit(inner);
      if (problem) return problem;
      path.pop();
    }
    return undefined;
  }
  return visit(root);
}

/** Size, as compact JSON, and depth. Safe on any value, and what passes is safe to walk. */
export function checkLimits(value: unknown): Problem[] {
  const problem = checkShape(value);
  if (problem) return [problem];
  const bytes = Buffer.byteLength(JSON.stringify(value) ?? '');
  return bytes > MAX_REQUEST_BYTES ? [tooLarge(bytes)] : [];
}
