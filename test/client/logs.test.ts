import { json } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import { readLogs } from '../../functions/api/logs.ts';
import { TASK } from '../lifecycle/world.ts';
import { logsAt, serveLogging } from '../support/logging.ts';
import { Rig, collect } from './rig.ts';

/** Cloud Logging on loopback. It gives these answers in turn; a number is an HTTP status. */
async function fakeLogging(...answers: (object | number)[]) {
  const calls: any[] = [];
  const endpoint = await serveLogging(async (request, response) => {
    calls.push({ url: request.url, ...((await json(request)) as object) });
    const answer = answers.shift() ?? {};
    response.writeHead(typeof answer === 'number' ? answer : 200, { 'content-type': 'application/json' });
    response.end(
      JSON.stringify(typeof answer === 'number' ? { error: { code: answer, message: 'No.' } } : answer),
    );
  });
  return { calls, source: logsAt(endpoint, { sleep: async () => {} }) };
}

/** Three items, of which the last needed a second attempt. */
async function retriedArray() {
  const rig = new Rig();
  await rig.runToEnd({ ...TASK, array: [{}, {}, {}], retry: { attempts: 1 } }, 0, 0, 1);
  await rig.world.pass(2);
  await rig.world.finishJob(0);
  return (await rig.client.get('a'))!;
}

describe('logs from Cloud Logging', () => {
  it("are asked for by the job's uid, page by page, through empty pages and a full quota", async () => {
    const task = await retriedArray();
    const { calls, source } = await fakeLogging(
      {
        entries: [{ textPayload: 'one\n', timestamp: 't', labels: { task_id: 'task/u-group0-1/0/0' } }],
        nextPageToken: 'p2',
      },
      429,
      { nextPageToken: 'p3' },
      { entries: [{ jsonPayload: { a: 1 }, labels: { task_id: 'u-group0-2' } }] },
    );
    expect(await collect(readLogs(source, task, { attempt: 1 }))).toEqual([
      { run: 1, attempt: 1, item: 1, time: 't', text: 'one' },
      { run: 1, attempt: 1, item: 2, text: '{"a":1}' },
    ]);
    expect(calls.map(({ pageToken }) => pageToken)).toEqual([undefined, 'p2', 'p2', 'p3']);
    expect(calls[0]).toMatchObject({
      url: '/v2/entries:list',
      resourceNames: ['projects/acme'],
      filter: `logName="projects/acme/logs/batch_task_logs" AND labels.job_uid="${task.attempts[0]!.jobUid}" AND timestamp>="${task.createdAt}"`,
    });
  });

  it("find an item in the last attempt that ran it, under Batch's index there", async () => {
    const task = await retriedArray();
    const { calls, source } = await fakeLogging();
    await collect(readLogs(source, task, { item: 2 }));
    await collect(readLogs(source, task, { item: 1 }));
    expect(calls.map(({ filter }) => /job_uid="(.*?)".*group0-\((\d+)\)/.exec(filter)?.slice(1))).toEqual([
      [task.attempts[1]!.jobUid, '0'],
      [task.attempts[0]!.jobUid, '1'],
    ]);
    await expect(collect(readLogs(source, task, { item: 3 }))).rejects.toThrow('have the items 0 to 2');
    await expect(collect(readLogs(source, task, { item: 1, attempt: 2 }))).rejects.toThrow(
      'has no attempt 2. It has 1.',
    );
  });

  it('cover every item of an array, each in its last attempt', async () => {
    const lines = readLogs(new Rig().session.logs, await retriedArray(), {});
    expect((await collect(lines)).map(({ item, attempt }) => [item, attempt])).toEqual([
      [2, 2],
      [0, 1],
      [1, 1],
    ]);
  });

  it('name the role that is missing', async () => {
    const { source } = await fakeLogging(403);
    await expect(collect(readLogs(source, await retriedArray(), {}))).rejects.toThrow('roles/logging.viewer');
  });
});
