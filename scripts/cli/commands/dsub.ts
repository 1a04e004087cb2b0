import type { Command } from 'commander';
import type { Session } from '../../../functions/api/session.ts';
import {
  type DstatFlags,
  type DsubFlags,
  type LookupFlags,
  type ProviderFlags,
  withDstatFlags,
  withDsubFlags,
  withLookupFlags,
} from '../../dsub/flags.ts';
import { printError } from '../../terminal/output.ts';

async function openLocal({ buckets, containers }: DsubFlags): Promise<Session> {
  const [{ openLocalSession }, { interruption }, { withHostPaths }] = await Promise.all([
    import('../../server/backend.ts'),
    import('../../local/interrupts.ts'),
    import('../../local/host-files.ts'),
  ]);
  const session = await openLocalSession({ buckets, containers }, printError, ({ line }) =>
    printError(`| ${withHostPaths(line)}`),
  );
  const interrupted = interruption();
  interrupted.onabort = () => void session.close().then(() => process.exit(Number(interrupted.reason)));
  return session;
}

/** `--name` is the job's here, so only some flags name the deployment. */
async function onProvider(
  { provider, project, server, team, credentialsFile, jobs = [] }: ProviderFlags & { jobs?: string[] },
  work: (session?: Session) => Promise<void>,
): Promise<void> {
  if (provider === 'local') return work();
  // Google's clients find a key only by this variable.
  if (credentialsFile) process.env.GOOGLE_APPLICATION_CREDENTIALS = credentialsFile;
  const groups = jobs.includes('*') ? [] : jobs.map((group) => ({ group }));
  await (await import('../tasks/connection.ts')).withSession({ project, server, team }, work, groups);
}

export function register(program: Command): void {
  withDsubFlags(program.command('dsub'), (text) => printError(`Note: ${text}`))
    .description("submit a job by dsub's own flags, and print its id")
    .action(async (flags: DsubFlags) => {
      const { dsub } = await import('../../dsub/dsub.ts');
      await onProvider(flags, async (deployed) => {
        const session = deployed ?? (await openLocal(flags));
        process.exitCode = await dsub(flags, session).finally(() => deployed ?? session.close());
      });
    });
  withDstatFlags(program.command('dstat'))
    .description("show dsub's jobs, by dstat's own flags")
    .action((flags: DstatFlags) =>
      onProvider(flags, async (session) => (await import('../../dsub/dstat.ts')).dstat(flags, session)),
    );
  withLookupFlags(program.command('ddel'), true)
    .description("stop dsub's jobs, by ddel's own flags")
    .action((flags: LookupFlags) =>
      onProvider(flags, async (session) => (await import('../../dsub/ddel.ts')).ddel(flags, session)),
    );
}
