import fc from 'fast-check';
import { expect, it } from 'vitest';
import { decodeMessage, parseId, parseRun, requestHash } from '../../functions/request/message.ts';
import { checkDefaults, parseRequest, withDefaults } from '../../functions/request/parse.ts';
import { fieldsByPath } from '../../functions/request/schema.ts';
import { at, BASE } from './support.ts';

const SEEDED = { seed: 1, numRuns: 1500 };
const PATHS = [...fieldsByPath()].flatMap(([parent, names]) =>
  names.map((name) => (parent ? `${parent}.${name}` : name)),
);
const WORDS = [
  'gs://',
  'b',
  '/',
  '*',
  '1',
  ',',
  '.',
  ':',
  ' ',
  'GB',
  'h',
  'template://',
  '-',
  '\0',
  '\ud800',
  '$&',
];

const text = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: fc.constantFrom(...WORDS) }));
const key = fc.constantFrom(
  ...[...fieldsByPath().values()].flat(),
  'A',
  '__proto__',
  'constructor',
  'toString',
  'length',
  '0',
);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    text,
    fc.jsonValue({ maxDepth: 1 }),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.dictionary(key, tie('value'), { maxKeys: 4 }),
  ),
}));
const request = fc.oneof(
  value,
  fc.tuple(fc.constantFrom(...PATHS), value).map(([path, inner]) => ({ ...BASE, ...at(path, inner) })),
);

it('answers any JSON value with worded errors, and leaves it as it was', () => {
  const property = fc.property(request, request, (given, fallback) => {
    const sent = JSON.stringify(given);
    const parsed = JSON.parse(sent);
    for (const error of [
      ...withDefaults(parseRequest(parsed), [fallback]).errors,
      ...checkDefaults(parsed),
    ]) {
      expect(error.code).toMatch(/^[A-Z_]+$/);
      expect(error.fix).not.toMatch(/^$|Invalid input|undefined|\[object/);
    }
    expect(() => [parseId(parsed), parseRun(parsed), requestHash(parsed)]).not.toThrow();
    expect(JSON.stringify(parsed)).toBe(sent);
  });
  fc.assert(property, SEEDED);
});

it('keeps every readable field beside a wrong one', () => {
  const property = fc.property(
    fc.constantFrom(...PATHS.filter((path) => path !== 'name')),
    value,
    (path, inner) => {
      const { request, errors } = parseRequest({ ...BASE, ...at(path, inner), name: 'kept' });
      fc.pre(
        !errors.some(({ field }) => field.includes('__proto__')) &&
          !JSON.stringify(inner).includes('__proto__'),
      );
      expect(request.name).toBe('kept');
    },
  );
  fc.assert(property, SEEDED);
});

it('decodes or refuses any bytes', () => {
  const bytes = fc.oneof(
    fc.uint8Array(),
    fc.json().map((json) => Buffer.from(json.slice(0, -1))),
  );
  fc.assert(
    fc.property(bytes, (data) => {
      expect(decodeMessage(data)).toHaveProperty('ok');
    }),
    SEEDED,
  );
});

it('ends on long repetitive text in every field', () => {
  for (const unit of ['1', 'a', 'a-', 'a.', 'a/', 'a_', '1h', ' ', '*', '1,', '\r']) {
    for (const long of [`${unit.repeat(1000)}!`, `gs://b/${unit.repeat(50_000)}!`]) {
      for (const path of [...PATHS, 'env.A', 'secrets.A', 'inputs.A', 'labels.a']) {
        expect(parseRequest({ ...BASE, ...at(path, long) }).errors.length).toBeLessThan(4);
      }
    }
  }
});
