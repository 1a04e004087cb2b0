import fc from 'fast-check';
import { expect, it } from 'vitest';
import { ruleAlike } from '../../functions/planner/alike.ts';
import { applyRequestRules } from '../../functions/planner/policy.ts';
import { requestFacts } from '../../functions/planner/request-facts.ts';
import { parseRequest } from '../../functions/request/parse.ts';
import { shippedRulebook } from '../../functions/rulebook/folder.ts';
import { is, requestRule, rulebookWith } from '../uploads/support.ts';
import { OPTIONS } from './support.ts';

const DEFAULTS = { name: 'job', script: 'date', env: { A: 'rule', C: 'rule' }, inputs: { B: 'gs://ref/b' } };
const RULEBOOKS = [
  shippedRulebook(),
  rulebookWith(requestRule('fill', [], 'default', DEFAULTS)),
  rulebookWith(
    requestRule('secret', [is('readBuckets', 'contains', 'secret')], 'refuse', { message: 'No.' }),
    requestRule('shared', [is('writeBuckets', 'contains', 'open')], 'limit', { maxVcpus: 2 }),
    requestRule('team', [is('labels', 'equal', 'ml', 'team')], 'default', { env: { A: 'ml' } }),
  ),
  rulebookWith(requestRule('id', [is('id', 'equal', 'a')], 'note', { message: 'It is a.' })),
  rulebookWith(requestRule('name', [is('name', 'equal', 'a')], 'note', { message: 'It is a.' })),
  rulebookWith(requestRule('env', [is('env', 'equal', 'a', 'A')], 'note', { message: 'It is a.' })),
];

const often = (...values: unknown[]) => fc.constantFrom(...values, ...values, ...values, undefined, null);
const rarely = (...values: unknown[]) => fc.constantFrom(...Array.from({ length: 25 }), ...values);
const map = (names: string[], values: unknown[]) =>
  fc.option(fc.dictionary(fc.constantFrom(...names), fc.constantFrom(...values), { noNullPrototype: true }));
const URLS = ['gs://open/a', 'gs://open/b/', 'gs://open', 'gs://secret/*.bam'];

const request = fc
  .record({
    image: often('ubuntu', 'gcr.io/acme/tool:1'),
    id: often('a', 'b', 7),
    run: rarely(2, 0),
    name: often('a', 'b', ''),
    script: often('true', 'echo b', 'echo c'),
    command: rarely(['ls'], ['echo', '$A'], 'ls -l'),
    env: map(['A', 'D'], ['a', 'b', 4]),
    inputs: map(['B', 'E'], URLS),
    outputs: map(['C', 'F'], URLS),
    labels: map(['team'], ['ml', 'bio']),
    secrets: rarely({ A: 'token' }, { G: 'token' }),
    mounts: rarely({ E: 'gs://secret' }),
    resources: often({ cpus: 2 }, { cpus: 4, memory: '1.0001 GB' }),
    maxHourlyUsd: rarely(null, 1),
    after: rarely(['a']),
    array: rarely([{}, {}]),
    imgae: rarely('ubuntu'),
  })
  .map((fields) => JSON.parse(JSON.stringify(fields)));

it("a stand-in's ruling is the request's own, in the same order, whatever was ruled before", async () => {
  const tally = { alike: 0, apart: 0 };
  const adjust = fc.constantFrom(undefined, undefined, { memoryMib: 9000 });
  const property = fc.asyncProperty(
    request,
    fc.constantFrom(...RULEBOOKS),
    adjust,
    async (sent, rulebook, adjust) => {
      const options = { ...OPTIONS, adjust };
      const alike = await ruleAlike(sent, rulebook, options);
      tally[alike ? 'alike' : 'apart']++;
      if (!alike) return;
      const own = await applyRequestRules(sent, rulebook, options);
      expect(alike).toEqual(own);
      const variables = ({ request: { env, inputs, outputs } }: typeof own) =>
        JSON.stringify([env, inputs, outputs]);
      expect(variables(alike)).toBe(variables(own));
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 3000 });
  expect(Math.min(tally.alike, tally.apart)).toBeGreaterThan(500);
});

it("only the facts id, name and env tell alike tasks apart, so a new fact cannot miss the stand-in's guard", () => {
  const factsOf = (n: number) => {
    const files = { inputs: { A: `gs://b/${n}` }, outputs: { B: `gs://c/${n}` } };
    const { request } = parseRequest({
      image: 'ubuntu',
      id: n,
      run: n,
      name: n,
      script: `echo ${n}`,
      env: { C: n },
      ...files,
    });
    return requestFacts(request, shippedRulebook().catalog, OPTIONS.deployment);
  };
  const [first, second] = [factsOf(1), factsOf(2)];
  const differing = Object.keys(first).filter(
    (name) => JSON.stringify(first[name]) !== JSON.stringify(second[name]),
  );
  expect(differing).toEqual(['id', 'name', 'env']);
});

it("a number that JSON would store as null is no stand-in's null", async () => {
  const task = { image: 'ubuntu', script: 'true' };
  expect(await ruleAlike({ ...task, maxHourlyUsd: null }, shippedRulebook(), OPTIONS)).toBeDefined();
  expect(await ruleAlike({ ...task, maxHourlyUsd: Infinity }, shippedRulebook(), OPTIONS)).toBeUndefined();
  expect(parseRequest({ ...task, maxHourlyUsd: Infinity }).errors).toMatchObject([{ field: 'maxHourlyUsd' }]);
});
