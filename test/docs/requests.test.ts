import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { fieldsByPath } from '../../functions/request/schema.ts';
import { ROOT, runCli, tempFolder } from '../support/cli.ts';
import { filesOf, readBlocks, runShell } from '../support/docs.ts';

const PAGE = 'docs/requests.md';

it('the commands plan the task', async () => {
  const commands = readBlocks(PAGE, 'sh').map(({ text }) => text);
  const outcome = await runShell(commands.join(''), { cwd: tempFolder(filesOf(PAGE)) });
  expect(outcome).toMatchObject({
    status: 0,
    stderr: '',
    stdout: expect.stringMatching(/g2-custom-48-221184/),
  });
});

it('the array and its join plan, and the refusal reads as shown', async () => {
  const cwd = tempFolder(filesOf(PAGE));
  expect((await runCli(['plan', 'counts.yaml'], { cwd })).stdout).toContain('2 planned, 0 refused');
  expect(await runCli(['plan', 'containers.yaml'], { cwd })).toMatchObject({ status: 0 });
  expect((await runCli(['plan', 'refused.json'], { cwd })).stdout).toBe(readBlocks(PAGE, 'text')[0]?.text);
});

it('every field is on the page', () => {
  const code = readFileSync(join(ROOT, PAGE), 'utf8')
    .match(/`[^`\n]+`/g)
    ?.join(' ');
  expect(
    [...fieldsByPath().values()].flat().filter((name) => !new RegExp(`\\b${name}\\b`).test(code ?? '')),
  ).toEqual([]);
});
