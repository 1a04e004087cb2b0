import { type Command, Option } from 'commander';
import type { LookupFlags } from '../../catalog/lookups.ts';
import { repeatable } from '../../terminal/flags.ts';
import { registerImports } from './catalog-import.ts';

const lookups = () => import('../../catalog/lookups.ts');

export function register(program: Command): void {
  const catalog = program
    .command('catalog')
    .description('Look up machines, GPUs and CPU platforms, or renew them');
  const lookup = (name: string, description: string, regions: string) =>
    catalog
      .command(name)
      .description(description)
      .option('--region <name>', `a region or a pattern; repeatable (default: ${regions})`, repeatable)
      .addOption(
        new Option('--zone <name>', 'a zone or a pattern; repeatable')
          .argParser(repeatable)
          .conflicts('region'),
      )
      .option('--cpus <number>', 'at least this many vCPUs')
      .option('--memory <size>', 'at least this much memory, such as 64GB')
      .option('--arch <name>', 'x86_64 or arm64')
      .option('--rules <dir>', 'a folder of rules, in place of the shipped ones')
      .option('--json', 'print one JSON object a line');

  lookup('machines', 'List predefined machine types, cheapest first', "the deployment's")
    .argument('[machines...]', 'names, series or patterns')
    .option('--gpu <type[:count]>', 'only machines with this GPU; repeatable', repeatable)
    .action(async (machine: string[], flags: LookupFlags) =>
      (await lookups()).showMachines({ ...flags, machine }),
    );

  lookup('gpus', 'List where each GPU is offered, with its cheapest machine', 'all')
    .argument('[gpus...]', 'full or short names, as TYPE or TYPE:COUNT')
    .option('--count <number>', 'exactly this many GPUs')
    .action(async (gpu: string[], flags: LookupFlags) => (await lookups()).showGpus({ ...flags, gpu }));

  lookup('platforms', 'List the CPU platforms of regions or zones', "the deployment's").action(
    async (flags: LookupFlags) => (await lookups()).showPlatforms(flags),
  );
  registerImports(catalog);
}
