/** Teams as an admin declares them, and the variable that carries them to the functions. */
import { gunzipSync, gzipSync } from 'node:zlib';
import { z } from 'zod';
import { UserError } from './problem.ts';
import { bucket, email, imageRepository, list, member, projectId, secret, text } from './settings.ts';

/** A record, a summary, or a store or a deployment that is scoped to a team. */
export interface Owned {
  team?: string;
}

const TEAM_NAME =
  'a team\'s name of 2 to 20 lowercase letters, digits or hyphens, with a letter first, no hyphen last, and no "google"';
/** It is also a label's value, and part of a bucket's name. */
export const teamName = text(/^(?!.*g[o0]{2}gle)[a-z][a-z0-9-]{0,18}[a-z0-9]$/, TEAM_NAME);

/** Most commands run without teams, and never build these. */
const teamSchema = z.lazy(() =>
  z.strictObject(
    {
      members: list(member).default([]),
      viewers: list(member).default([]),
      read_buckets: list(bucket).default([]),
      write_buckets: list(bucket).default([]),
      /** Readable without a grant, which only their owners could make. */
      public_buckets: list(bucket).default([]),
      secrets: list(secret).default([]),
      image_repositories: list(imageRepository).default([]),
      billing_projects: list(projectId).default([]),
      alert_emails: list(email).default([]),
    },
    'must hold names and values, such as `members: [user:ann@example.com]`',
  ),
);
export type Team = z.infer<typeof teamSchema>;
export const teamSettings = (): (keyof Team)[] => teamSchema.unwrap().keyof().options;

export const teamsSchema = z.lazy(() =>
  z.preprocess(
    (value) => value ?? {},
    z.record(
      teamName,
      z.preprocess((value) => value ?? {}, teamSchema),
      {
        error: ({ code }) =>
          code === 'invalid_key'
            ? `must be ${TEAM_NAME}`
            : 'must hold each team under its name, such as `vision: {members: [user:ann@example.com]}`',
      },
    ),
  ),
);

const peopleSchema = z.lazy(() =>
  z.object({ teams: teamsSchema.default({}), rules_admins: list(member).default([]) }),
);
type People = z.infer<typeof peopleSchema>;

/** A function's variables may take 32 KiB together. */
const MAX_VARIABLE = 30_000;

/** The value of BATCHWRIGHT_TEAMS. The module writes it with `base64gzip(jsonencode(…))`. */
export function teamsVariable({ teams, rules_admins }: Partial<People>): string {
  const value = gzipSync(JSON.stringify({ teams, rules_admins })).toString('base64');
  if (value.length <= MAX_VARIABLE) return value;
  throw new UserError(
    `teams: compressed, they take ${value.length} characters, and a function has room for ${MAX_VARIABLE}. Divide the teams between two deployments or, unless the server is hosted, name groups in place of single members.`,
  );
}

export function readTeamsVariable(value: string | undefined): People {
  if (!value) return { teams: {}, rules_admins: [] };
  try {
    return peopleSchema.parse(JSON.parse(gunzipSync(Buffer.from(value, 'base64')).toString()));
  } catch (cause) {
    const message =
      'BATCHWRIGHT_TEAMS is not as deploy or dev wrote it. To choose a team, set BATCHWRIGHT_TEAM.';
    throw new UserError(message, { cause });
  }
}
