import { z } from 'zod';
import { cancel } from '../../../functions/api/cancel.ts';
import { submitAndConfirm } from '../../../functions/api/confirm.ts';
import { defaultNetworkFor } from '../../../functions/api/default-network.ts';
import { deployedSettings } from '../../../functions/api/deployed-settings.ts';
import { RequestError } from '../../../functions/api/errors.ts';
import { Recent } from '../../../functions/api/follow/recent.ts';
import { mayRead } from '../../../functions/deployment.ts';
import { isRecord } from '../../../functions/is-record.ts';
import { printable } from '../../../functions/words.ts';
import manifest from '../../../package.json' with { type: 'json' };
import { HOST_BUCKET } from '../../local/host-files.ts';
import { allow } from '../access.ts';
import { HttpError } from '../errors.ts';
import { anyObject, type App, body, CONFIRM_MS, reply, type Served } from '../routes.ts';
import { newId } from './ids.ts';
import { listQuery, listTesTasks } from './list.ts';
import { readTesTask, taskReader } from './reading.ts';
import { asTesProblem, kindOf, toRequest } from './request.ts';
import { BACKEND_PARAMETERS } from './resources.ts';
import { sentTaskSchema, tesTaskSchema, unknownFields, viewSchema } from './schema.ts';

const BASE = '/ga4gh/tes/v1';

export function tesRoutes(app: App, backend: Served, defaults: Record<string, unknown>): void {
  const { hostFiles } = backend;
  const tags = ['TES'];
  const params = z.object({ id: z.string() });

  const told = new Recent<true>();
  /** Engines show their users little of a task's logs, and Snakemake none, so the server says it too. */
  function tellOnce(text: string): void {
    if (!told.has(text)) backend.warn(printable(text));
    told.set(text, true);
  }
  const show = taskReader(backend, tellOnce);

  app.openapi(
    {
      method: 'get',
      path: `${BASE}/service-info`,
      ...allow('viewer'),
      tags,
      summary: 'Describe this service',
      responses: reply('GA4GH service-info', anyObject),
    },
    (c) => {
      const { deployment } = c.var.session;
      const { project, name } = deployment;
      return c.json(
        {
          id: `${project}.${name}`,
          name: 'Batchwright',
          type: { group: 'org.ga4gh', artifact: 'tes', version: '1.1.0' },
          description: manifest.description,
          organization: { name: project, url: new URL(c.req.url).origin },
          version: manifest.version,
          storage:
            hostFiles && mayRead(deployment, `gs://${HOST_BUCKET}/`) ? ['gs://', 'file://'] : ['gs://'],
          tesResources_backend_parameters: BACKEND_PARAMETERS,
        },
        200,
      );
    },
  );

  app.openapi(
    {
      method: 'post',
      path: `${BASE}/tasks`,
      ...allow('member'),
      tags,
      summary: 'Create a task',
      request: { body: body(sentTaskSchema) },
      responses: reply('Its id', params),
    },
    async (c) => {
      const task = c.req.valid('json');
      const unknown = unknownFields(await c.req.json(), task).slice(0, 20);
      const { request, warnings } = toRequest(task, {
        id: newId(c.var.session),
        defaults,
        hostFiles,
        unknown,
      });
      const { network } = request;
      if (isRecord(network) && network.privateAddress && !network.network) {
        // Without the deployment's settings, the functions judge the task as it is.
        const settings = await deployedSettings(c.var.session).catch(() => undefined);
        request.network = { ...network, ...(settings && (await defaultNetworkFor(request, settings))) };
      }
      // A rejected task is an answer too: engines show its reason and fix from the task's logs.
      const { id } = await submitAndConfirm(c.var.session, request, CONFIRM_MS).catch((error: unknown) => {
        throw error instanceof RequestError ? new HttpError(400, error.errors.map(asTesProblem)) : error;
      });
      for (const warning of warnings) tellOnce(`${kindOf(task) ?? 'A task'}: ${warning}`);
      return c.json({ id }, 200);
    },
  );

  app.openapi(
    {
      method: 'get',
      path: `${BASE}/tasks`,
      ...allow('viewer'),
      tags,
      summary: 'List the tasks that came by TES, newest first',
      request: { query: listQuery },
      responses: reply(
        'A page',
        z.object({ tasks: z.array(tesTaskSchema), next_page_token: z.string().optional() }),
      ),
    },
    async (c) => c.json(await listTesTasks(c.var.session, c.req.valid('query')), 200),
  );

  app.openapi(
    {
      method: 'get',
      path: `${BASE}/tasks/{id}`,
      ...allow('viewer'),
      tags,
      summary: 'Read a task',
      request: { params, query: z.object({ view: viewSchema }) },
      responses: reply('The task', tesTaskSchema),
    },
    async (c) => {
      const [{ id }, query] = [c.req.valid('param'), c.req.valid('query')];
      return c.json(await show(c.var.session, id, query.view), 200);
    },
  );

  // To Hono's router, the colon in this path would start a parameter.
  const { middleware, ...rule } = allow('member');
  app.openAPIRegistry.registerPath({
    ...rule,
    method: 'post',
    path: `${BASE}/tasks/{id}:cancel`,
    tags,
    summary: 'Cancel a task',
    request: { params },
    responses: reply('The cancel is sent', z.object({})),
  });
  app.post(`${BASE}/tasks/:action`, middleware, async (c) => {
    const [, id] = /^(.+):cancel$/s.exec(c.req.param('action')) ?? [];
    if (id === undefined) return c.notFound();
    const task = await readTesTask(c.var.session, backend, id);
    if (task === 'QUEUED' || !task.ended) await cancel(c.var.session, id);
    return c.json({});
  });
}
