import type { Command } from 'commander';
import { withDeploymentFlags } from '../../terminal/flags.ts';
import { reportRefusal, withWriteFlags } from './rules.ts';

export function registerImports(catalog: Command): void {
  const command: Command = withWriteFlags(catalog.command('import'))
    .description('update prices, machine types, zones and GPUs from saved lists')
    .argument('<sources...>', 'files or URLs, plain or gzipped: SKUs, pricing.yml, or JSON from gcloud')
    .option('--rules <folder>', 'update this folder, in place of the deployment')
    .option('--prune', 'remove a machine type or GPU from the listed zones that no longer have it')
    .option('--force', 'take data that looks implausible')
    .action((sources: string[]) =>
      reportRefusal(command, async () =>
        (await import('../../catalog/import/command.ts')).importCommand(sources, command.opts()),
      ),
    );
  withDeploymentFlags(command);

  const refresh: Command = catalog
    .command('refresh')
    .description(
      "renew prices, machine types, zones and GPUs from Google's lists, as a deployment does daily",
    )
    .option('--rules <folder>', 'update this folder, in place of the deployment')
    .option('--force', 'take data that looks implausible')
    .option('--dry-run', 'show what would change, and write nothing')
    .option('--json', 'print JSON')
    .action(() =>
      reportRefusal(refresh, async () =>
        (await import('../../catalog/import/command.ts')).refreshCommand(refresh.opts()),
      ),
    );
  withDeploymentFlags(refresh);
}
