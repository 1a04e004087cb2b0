import { isRecord } from '../is-record.ts';
import type { Patch } from '../problem.ts';
import { homeOf } from './foreign-fields.ts';
import { fold, nearest } from './nearest.ts';
import { Mistake } from './scalars.ts';
import { fieldsByPath } from './schema.ts';

const AT_THE_TOP = new Map([
  ['scriptFile', "Only batchwright's commands read scriptFile. In a message, put the file's text in script."],
  ['action', 'Leave it out. The only action is {"action": "cancel", "id": …}.'],
]);

const placeOf = (path: string) => (path.includes('.') ? path : `${path}, at the top level`);

/** The fix in words, or as the fields to write in this one's place. */
function suggest(key: string, parent: string, value: unknown): string | Patch {
  const siblings = fieldsByPath().get(parent) ?? [];
  const same = (name: string) => fold(name) === fold(key);
  const special = parent === '' ? AT_THE_TOP.get(key) : undefined;
  if (special) return special;

  const respelled = siblings.find(same);
  if (respelled) return `Write it as ${respelled}.`;
  const everywhere = [...fieldsByPath()].flatMap(([path, names]) =>
    names.map((name) => ({ name, path: path ? `${path}.${name}` : name })),
  );
  const moved = everywhere.find(({ name, path }) => same(name) || same(path));
  if (moved) return `Move it to ${placeOf(moved.path)}${key.includes('.') ? ', as nested objects' : ''}.`;

  if (key === 'runtime' && isRecord(value))
    return 'Move what it holds to resources, and its docker to image.';
  const home = homeOf(key, value, parent);
  if (home) return home.patch ?? `Did you mean ${home.field}?`;
  const near = nearest(key, parent === '' ? [...siblings, 'scriptFile'] : siblings);
  if (near) return `Did you mean ${near}?`;
  const far = nearest(key, new Set(everywhere.map(({ name }) => name)));
  const path = everywhere.find(({ name }) => name === far)?.path;
  return path ? `Did you mean ${placeOf(path)}?` : `Remove it, or use one of ${siblings.join(', ')}.`;
}

export function unknownField(key: string, parent: readonly PropertyKey[], value: unknown): Mistake {
  const place = parent.reduce<string>((outer, name) => {
    const inner = outer ? `${outer}.${String(name)}` : String(name);
    return fieldsByPath().has(inner) ? inner : outer;
  }, '');
  const found = suggest(key, place, value);
  if (typeof found === 'string') return new Mistake('is not a known field', found, 'UNKNOWN_FIELD');
  const fields = Object.entries(found).map(([field, to]) => `${field} to ${JSON.stringify(to)}`);
  // A patch cannot reach into a list, and one item's field need not be meant for the whole task.
  const patch = place === parent.join('.') ? { [[...parent, key].join('.')]: null, ...found } : undefined;
  return new Mistake(
    'is not a known field',
    `In its place, set ${fields.join(' and ')}.`,
    'UNKNOWN_FIELD',
    patch,
  );
}
