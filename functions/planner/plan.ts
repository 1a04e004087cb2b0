import { checkJob } from '../job/build.ts';
import { bounded } from '../request/parse.ts';
import { isJoin } from '../request/types.ts';
import type { Rulebook } from '../rulebook/rulebook.ts';
import { ruleAlike } from './alike.ts';
import { type Finding, problemOf } from './finding.ts';
import { withFixes } from './fixes.ts';
import { fleetOf } from './fleet.ts';
import { applyRequestRules, related } from './policy.ts';
import { templateOf } from './request-facts.ts';
import { settle, settleOnce } from './settle.ts';
import type { Plan, PlanOptions, PlanResult } from './types.ts';
import { anyVm } from './vm.ts';

/** The cheapest VM that meets the request and the rules, or all the reasons why there is none. */
export async function planTask(
  value: unknown,
  rulebook: Rulebook,
  options: PlanOptions,
): Promise<PlanResult> {
  const { plan, findings } = await attempt(value, rulebook, options);
  if (findings.length === 0) return plan;
  if (options.brief) {
    return { ok: false, errors: bounded(findings.map(problemOf)) };
  }
  const errors = await withFixes(value, findings, async (patched) => {
    const trial = await attempt(patched, rulebook, { ...options, brief: true });
    return { vm: trial.plan.vm, findings: trial.findings };
  });
  return { ok: false, errors: bounded(errors) };
}

async function attempt(
  value: unknown,
  rulebook: Rulebook,
  options: PlanOptions,
): Promise<{ plan: Plan; findings: Finding[] }> {
  const alike = options.forJob ? await ruleAlike(value, rulebook, options) : undefined;
  const ruling = alike ?? (await applyRequestRules(value, rulebook, options));
  const { request, errors, refusals, stagingImage, dearestMove } = ruling;
  const plan: Plan = {
    ok: true,
    request,
    stagingImage,
    dearestMove,
    notes: [...ruling.notes],
    alternatives: [],
  };
  const findings = [...errors, ...refusals];
  if (isJoin(request) || errors.some(({ field }) => field === 'request')) return { plan, findings };

  const fleet = await fleetOf(rulebook);
  const outcome = await (options.forJob && errors.length === 0 ? settleOnce : settle)(ruling, fleet, options);
  plan.notes.push(...outcome.notes);
  plan.alternatives = outcome.alternatives;
  if (outcome.vm) plan.vm = outcome.vm;

  const { resources } = request;
  const vm =
    outcome.vm ?? anyVm(outcome.firstRegion, resources.provisioning ?? 'standard', templateOf(resources));
  const jobProblems = checkJob({ ...plan, vm }, options.deployment).filter(
    ({ field }) => !errors.some((error) => related(error.field.split('.')[0] ?? '', field)),
  );
  return { plan, findings: [...findings, ...outcome.findings, ...jobProblems] };
}
