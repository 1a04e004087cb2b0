/** Plans a dsub job before it is published, so that a refusal names dsub's flags and prints no id. */
import { setTimeout as sleep } from 'node:timers/promises';
import { RequestError } from '../../functions/api/errors.ts';
import type { Pipeline } from '../../functions/api/pipelines/pipeline.ts';
import { planPipeline } from '../../functions/api/pipelines/plan.ts';
import { deployedSettings } from '../../functions/api/deployed-settings.ts';
import type { PlanSettings } from '../../functions/api/plan.ts';
import type { Session } from '../../functions/api/session.ts';
import { printError } from '../terminal/output.ts';
import type { DsubFlags } from './flags.ts';

/** Undefined for a publisher who is no reader, whose job the functions judge. A dry run needs no deployment. */
async function readSettings(session: Session, { dryRun }: DsubFlags): Promise<PlanSettings | undefined> {
  const deployed = deployedSettings(session).catch(() => undefined);
  if (!dryRun) return deployed;
  const settings = await Promise.race([deployed, sleep(session.recheckMs, undefined, { ref: false })]);
  if (!settings)
    printError("Note: the deployment's rules cannot be read, so the shipped ones judge the job.");
  return settings ?? { deployment: session.deployment };
}

/** Reads the deployment's rules at most once, and only when they are asked for. */
export function settingsFor(session: Session, flags: DsubFlags): () => Promise<PlanSettings | undefined> {
  let settings: Promise<PlanSettings | undefined> | undefined;
  return () => (settings ??= readSettings(session, flags));
}

export async function check(job: Pipeline, settings?: PlanSettings): Promise<void> {
  if (!settings) return;
  const planned = await planPipeline(job, settings);
  // The shipped rules allow no account, so they say nothing of a deployment's.
  const errors = planned.ok
    ? []
    : planned.errors.filter(({ code }) => settings.rulebook || code !== 'ACCOUNT_NOT_ALLOWED');
  if (errors.length > 0) throw new RequestError(errors);
}
