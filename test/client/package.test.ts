import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { fieldsByPath } from '../../functions/request/schema.ts';
import { ROOT, runProgram } from '../support/cli.ts';
import { projectFolder } from '../support/library.ts';

const HOOKS = `import { writeSync } from 'node:fs';
export function load(url, context, next) {
  writeSync(2, url + '\\n');
  return next(url, context);
}`;

/** The modules that a program loads. */
async function loadedBy(program: string): Promise<string> {
  const register = "import { register } from 'node:module'; register('./hooks.mjs', import.meta.url);";
  const cwd = projectFolder({ 'hooks.mjs': HOOKS, 'register.mjs': register, 'main.mjs': program });
  const { status, stderr } = await runProgram(process.execPath, ['--import', './register.mjs', 'main.mjs'], {
    cwd,
  });
  expect(status, stderr).toBe(0);
  return stderr;
}

describe('the built library', () => {
  it("loads no package and no part of the CLI to make a client and plan; Google's only at a call", async () => {
    const offline = await loadedBy(`import { createClient, plan } from 'batchwright';
      await createClient().close();
      if (!(await plan({ image: 'ubuntu', script: 'true' })).ok) process.exit(1);`);
    expect(offline).toContain('dist/client.js');
    expect(offline).not.toMatch(/node_modules|dist\/cli[.-]|dist\/functions/);

    // With no project set, the call fails before it looks for credentials.
    const online = await loadedBy(`import { createClient, UserError } from 'batchwright';
      await createClient().get('a').then(() => process.exit(1), (error) => error instanceof UserError || process.exit(1));`);
    expect(online).toContain('google-auth-library');
    expect(online).not.toMatch(/functions-framework|dist\/cli[.-]/);
  });

  it("has types that take every field and the contract's spellings, and catch a misspelt field", async () => {
    const everyField = ['', 'resources', 'network', 'retry'].map((path, n) => {
      const type = path ? `NonNullable<RequestInput['${path}']>` : 'RequestInput';
      return `export const fields${n}: (keyof ${type})[] = ${JSON.stringify(fieldsByPath().get(path))};`;
    });
    const cwd = projectFolder({
      'main.mts': `import { createClient, type RequestInput, type StatusEvent } from 'batchwright';
        ${everyField.join('\n')}
        const client = createClient();
        const task = await client.submit({
          image: 'ubuntu', command: ['sleep', 1], regions: 'US-Central1', timeout: 3600, env: { N: 4 },
          resources: { cpus: '4', memory: '216.GB', accelerator: { request: 4, type: 'L4' }, provisioning: 'SPOT' },
        });
        export const end: StatusEvent = await client.wait(task, { signal: AbortSignal.timeout(1) });
        // @ts-expect-error
        await client.submit({ image: 'ubuntu', resources: { cpu: 4 } });
        // @ts-expect-error
        end.state === 'done';`,
    });
    const flags = ['--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2023', 'main.mts'];
    expect(await runProgram(join(ROOT, 'node_modules/.bin/tsc'), flags, { cwd })).toMatchObject({
      status: 0,
      stdout: '',
    });
  });
});
