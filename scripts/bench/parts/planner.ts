/**
 * Whole plans, with their alternatives and job, in processor time: the median of 16 rounds of 210, after 8 to warm
 * up. The whole process is the median of 31 a side, in turns, with NODE_EXTRA_CA_CERTS unset.
 */
import { execFileSync } from 'node:child_process';
import { readDeployment } from '../../../functions/deployment.ts';
import { planTask } from '../../../functions/planner/plan.ts';
import { shippedRulebook } from '../../../functions/rulebook/folder.ts';
import { CLEAN_ENV, count, median, milliseconds, report } from '../measure.ts';
import { sampleRequest } from '../samples.ts';

/** A round holds every mix of size and kind once. */
const ROUND = 210;

const rulebook = shippedRulebook();
const options = { deployment: readDeployment({}), now: Date.now() };

/** In processor time, which other programs on the machine hardly disturb. Planning waits for nothing. */
async function meanPlan(round: number): Promise<number> {
  const start = process.cpuUsage();
  for (let index = round * ROUND; index < (round + 1) * ROUND; index++) {
    const plan = await planTask(sampleRequest(index), rulebook, options);
    if (!plan.ok) throw new Error(`Sample ${index} was refused: ${plan.errors[0]?.message}`);
  }
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1000 / ROUND;
}

const rounds: number[] = [];
for (let round = 0; round < count(24, 3); round++) rounds.push(await meanPlan(round));
// The first third warms up.
const value = median(rounds.slice(rounds.length / 3));
report({ name: 'A warm plan over three regions', unit: 'ms', value, target: { atMost: 1.5 } });

const runNode = (args: string[], input?: string) =>
  milliseconds(() => execFileSync(process.execPath, args, { env: CLEAN_ENV, input }));

const bare: number[] = [];
const planning: number[] = [];
for (let round = 0; round < count(31, 1); round++) {
  bare.push(await runNode(['-e', '0']));
  planning.push(await runNode(['dist/cli.js', 'plan', '--json', '-'], JSON.stringify(sampleRequest(round))));
}
report({
  name: 'A whole `batchwright plan` process, against `node -e 0`',
  unit: 'ms',
  value: median(planning),
  baseline: median(bare),
  target: { atMost: 8 },
});
