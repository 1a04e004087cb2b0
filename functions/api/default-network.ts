/** Batch takes a private address only in a named network, where dsub and Cromwell take the one called `default`. */
import { plan, type PlanSettings } from './plan.ts';
import { merged } from '../merged.ts';

/** Undefined if the request, the deployment or a rule names a network or a subnetwork. */
export async function defaultNetworkFor(
  request: Record<string, unknown>,
  settings?: PlanSettings,
): Promise<{ network: string; subnetwork: string } | undefined> {
  async function lacks(field: string, network: object): Promise<boolean> {
    const planned = await plan(merged(request, { network }), settings);
    return (
      !planned.ok && planned.errors.some((each) => each.code === 'INCOMPLETE_NETWORK' && each.field === field)
    );
  }
  // A refusal names the subnetwork first, so only a request that has one shows whether a network is named.
  const lacksBoth =
    (await lacks('network.subnetwork', {})) && (await lacks('network.network', { subnetwork: 'default' }));
  return lacksBoth ? { network: 'default', subnetwork: 'default' } : undefined;
}
