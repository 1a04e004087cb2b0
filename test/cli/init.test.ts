import { Ajv } from 'ajv';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readData } from '../../scripts/files/data.ts';
import { schemaText } from '../../scripts/init/schemas.ts';
import { ROOT, runCli, tempFolder } from '../support/cli.ts';

describe('batchwright init', () => {
  it('writes a task that plans by the rules beside it', async () => {
    const cwd = tempFolder();
    expect((await runCli(['init'], { cwd })).status).toBe(0);
    expect((await runCli(['plan', 'task.yaml', '--rules', 'rules'], { cwd })).stdout).toContain(
      '2 vCPUs, 8 GiB',
    );
  });

  it('suggests only commands that use those rules', async () => {
    const { stdout } = await runCli(['init'], { cwd: tempFolder() });
    expect(stdout.match(/batchwright .*/g)).toEqual([
      'batchwright plan task.yaml --rules rules',
      'batchwright run task.yaml --rules rules',
    ]);
  });

  it('keeps what exists, and adds nothing to a folder of rules', async () => {
    const cwd = tempFolder({ 'task.yaml': 'mine', 'rules/mine.json': '[]' });
    expect((await runCli(['init'], { cwd })).stdout).toMatch(/Kept task.yaml.*\nKept rules.*\nWrote schemas/);
    expect(readFileSync(join(cwd, 'task.yaml'), 'utf8')).toBe('mine');
    expect(readdirSync(join(cwd, 'rules'))).toEqual(['mine.json']);
  });

  it('says where it cannot write', async () => {
    const outcome = await runCli(['init', 'file'], { cwd: tempFolder({ file: '' }) });
    expect(outcome).toMatchObject({ status: 2, stderr: expect.stringMatching(/^Cannot write file/) });
  });
});

describe('the JSON Schemas', () => {
  const validator = (name: 'request' | 'rules') =>
    new Ajv({ strict: false, validateFormats: false }).compile(JSON.parse(schemaText(name)));

  it.each(['request', 'rules'] as const)(
    'in schemas/ are current, for %s (else: npm run schemas)',
    (name) => {
      expect(readFileSync(join(ROOT, `schemas/${name}.schema.json`), 'utf8')).toBe(schemaText(name));
    },
  );

  it('take a request in any spelling, and no unknown field or wrong kind of value', () => {
    const valid = validator('request');
    const untidy = {
      $schema: 'x',
      image: 'a',
      scriptFile: 'a.sh',
      regions: 'US-Central1',
      timeout: 3600,
      env: { N: 4 },
      mounts: { A: 'gs://b', B: { url: 'gs://b', writable: true } },
      resources: { cpus: '4', memory: 216, accelerator: 'L4:4', provisioning: 'SPOT' },
    };
    const nextflow = { resources: { accelerator: { request: 4, type: ['a', 'b'] } } };
    expect([untidy, nextflow, [untidy, { after: 'a' }]].map((each) => valid(each))).toEqual([
      true,
      true,
      true,
    ]);
    const wrong = [{ memory: 4 }, { resources: { memmory: 4 } }, { resources: { cpus: [] } }, [{ env: [] }]];
    expect(wrong.filter((each) => valid(each))).toEqual([]);
  });

  it('take every shipped file of rules, and no unknown event', () => {
    const valid = validator('rules');
    const folder = join(ROOT, 'rules');
    const files = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) =>
      name.endsWith('.json'),
    );
    expect(files.filter((name) => !valid(readData(join(folder, name))))).toEqual([]);
    const rule = { name: 'a', stage: 'request', description: 'a', conditions: { all: [] } };
    expect(
      ['note', 'noet'].map((type) => valid({ ...rule, event: { type, params: { message: 'a' } } })),
    ).toEqual([true, false]);
  });
});
