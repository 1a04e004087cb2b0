import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { PLAIN_OPERATORS } from '../../functions/rulebook/operators.ts';
import { STAGES } from '../../functions/rulebook/rule.ts';
import { compileRulebook } from '../../functions/rulebook/rulebook.ts';
import { TASK, World } from '../lifecycle/world.ts';
import { STOCKOUT } from '../simulation/scripted-batch.ts';
import { BROKEN_EDITS } from '../support/broken-edits.ts';
import { ROOT, tempFolder } from '../support/cli.ts';
import { filesOf, readBlocks, runShell } from '../support/docs.ts';

const PAGE = 'docs/rules.md';
const page = readFileSync(join(ROOT, PAGE), 'utf8');
const missing = (words: string[]) => words.filter((word) => !page.includes(`\`${word}\``));

// The block that needs a deployment runs in test/integration/rules.test.ts.
it('the first rule passes its checks, and moves a task to Spot', async () => {
  const { text } = readBlocks(PAGE, 'sh').find(({ title }) => title === 'offline')!;
  const { status, stdout, stderr } = await runShell(text, { cwd: tempFolder(filesOf(PAGE)) });
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  expect(stdout).toMatch(/passes[^]*an hour, spot[^]*Replayed 1: 1 another machine/);
});

it('the retry rule fails one team at the first stock-out', async () => {
  const world = new World();
  const rule = JSON.parse(filesOf(PAGE)['fail-fast.json']!);
  world.rulebook = (compileRulebook({ ...world.rulebook.documents, [rule.name]: rule }) as any).value;
  for (const team of ['other', 'ci']) {
    await world.send({ ...TASK, id: team, labels: { team } });
    world.job.say(STOCKOUT);
  }
  await world.pass(1);
  await world.confirmCancel();
  expect(world.last('ci')).toMatchObject({ state: 'failed', reason: { code: 'STOCKOUT' } });
  expect(world.last('other').state).toBe('waiting');
});

it('every operator, and every fact and event of the three stages, is on the page', () => {
  const stages = [STAGES.request, STAGES.retry, STAGES.machine];
  const words = [PLAIN_OPERATORS, ...stages.flatMap(({ facts, events }) => [facts, events])];
  expect(missing(words.flatMap(Object.keys))).toEqual([]);
});

it('every code of a refused edit is on the page', () => {
  const codes = BROKEN_EDITS.map(({ code }) => code).filter((code) => !code.startsWith('UNKNOWN_'));
  expect(missing(codes)).toEqual([]);
});
