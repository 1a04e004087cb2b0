/** The module's variables: checked, and carried from one deploy to the next. */
import { z } from 'zod';
import { bucketName, type Deployment } from '../../functions/deployment.ts';
import { UserError } from '../../functions/problem.ts';
import { nearest } from '../../functions/request/nearest.ts';
import {
  bucket,
  email,
  imageRepository,
  list,
  member,
  projectId,
  secret,
  text,
} from '../../functions/settings.ts';
import { teamSettings, teamsSchema } from '../../functions/teams.ts';

const flag = z.boolean('must be true or false');
const resourceName = text(/^[\w./:-]+$/, 'a name or a path, such as default').nullable();

const LABEL = 'at most 63 lowercase letters, digits, hyphens or underscores';
const labelValue = z.preprocess(
  (value) => (typeof value === 'number' || typeof value === 'boolean' ? String(value) : value),
  text(/^[a-z0-9_-]{0,63}$/, LABEL),
);
const labels = z.preprocess(
  (value) => value ?? {},
  z
    .record(z.string().regex(/^[a-z][a-z0-9_-]{0,62}$/), labelValue, {
      error: ({ code }) =>
        code === 'invalid_key'
          ? `must be ${LABEL}, with a letter first`
          : 'must hold names and values, such as `{team: genomics}`',
    })
    .refine(
      (all) => !('batchwright' in all),
      "must leave out batchwright, which holds the deployment's name",
    ),
);

const shape = {
  watched_buckets: list(bucket),
  notifying_buckets: list(bucket),
  read_buckets: list(bucket),
  write_buckets: list(bucket),
  work_bucket: bucket.nullable(),
  image_repositories: list(imageRepository),
  secrets: list(secret),
  billing_projects: list(projectId),
  extra_job_accounts: list(email),
  network: resourceName,
  subnetwork: resourceName,
  private_addresses: flag,
  data_regions: list(
    text(
      /^([a-z]+-[a-z]+\d+|eu|us|asia|(eur|nam|asia)\d)$/,
      "a region, such as europe-west4, or a bucket's location, such as eu",
    ),
  ),
  publishers: list(member),
  readers: list(member),
  readers_subscribe: flag,
  rules_admins: list(member),
  teams: teamsSchema,
  hosted: flag,
  oauth_clients: list(
    text(
      /^[\w-]+\.apps\.googleusercontent\.com$/,
      "an OAuth client's id, which ends in .apps.googleusercontent.com",
    ),
  ),
  alert_emails: list(email),
  alert_channels: list(
    text(/^projects\/[^/\s]+\/notificationChannels\/\w+$/, 'projects/PROJECT/notificationChannels/ID'),
  ),
  max_instances: z.preprocess(
    (value) => (typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value),
    z.int('must be a whole number').min(1, 'must be 1 or more'),
  ),
  labels,
  point_in_time_recovery: flag,
  vpc_connector: text(
    /^projects\/[^/\s]+\/locations\/[\w-]+\/connectors\/[\w-]+$/,
    'projects/PROJECT/locations/REGION/connectors/NAME',
  ).nullable(),
  kms_key: text(
    /^projects\/[^/\s]+\/locations\/[\w-]+\/keyRings\/[\w-]+\/cryptoKeys\/[\w-]+$/,
    'projects/PROJECT/locations/REGION/keyRings/RING/cryptoKeys/KEY, without a version',
  ).nullable(),
  scheduler_region: text(/^[a-z]+-[a-z]+\d+$/, 'a region, such as us-central1').nullable(),
};

const schema = z
  .strictObject(shape, 'must hold names and values, such as `watched_buckets: [acme-data]`')
  .partial();

export type Settings = z.infer<typeof schema>;

export const SETTING_NAMES = schema.keyof().options;

function unknownSetting(name: string): string {
  if (['project', 'region', 'name'].includes(name)) return `${name} is not a setting. Give it as --${name}.`;
  const meant = nearest(name, SETTING_NAMES);
  return `${name} is not a setting. ${meant ? `Did you mean ${meant}?` : `These are: ${SETTING_NAMES.join(', ')}.`}`;
}

function unknownOfTeam(team: string, name: string): string {
  const meant = nearest(name, teamSettings());
  return `${team}: ${name} is not a team's setting. ${meant ? `Did you mean ${meant}?` : `These are: ${teamSettings().join(', ')}.`}`;
}

export function parseSettings(value: unknown, source: string): Settings {
  const parsed = schema.safeParse(value, { reportInput: true });
  if (parsed.success) return parsed.data;
  const mistakes = parsed.error.issues.flatMap((issue) => {
    const [first] = issue.path;
    const field = first === 'teams' ? issue.path.slice(0, 3).join('.') : String(first);
    if (issue.code === 'unrecognized_keys')
      return issue.keys.map((key) => (first ? unknownOfTeam(field, key) : unknownSetting(key)));
    if (issue.path.length === 0) return [`${issue.message}.`];
    return [`${field}: ${JSON.stringify(issue.input)} ${issue.message}.`];
  });
  throw new UserError(mistakes.map((mistake) => `${source}: ${mistake}`).join('\n'));
}

export interface SettingChanges {
  /** Each replaces the setting of its name. */
  settings: Settings;
  watch: string[];
  unwatch: string[];
}

export function parseBuckets(names: string[], flag: string): string[] {
  return names.map((name) => {
    const parsed = bucket.safeParse(name);
    if (parsed.success) return parsed.data;
    throw new UserError(`${flag}: ${JSON.stringify(name)} ${parsed.error.issues[0]?.message}.`);
  });
}

/** What a deploy does not mention stays as the last one left it. */
export function mergeSettings(last: Settings, { settings, watch, unwatch }: SettingChanges): Settings {
  const merged = { ...last, ...settings };
  const watched = new Set([...(merged.watched_buckets ?? []), ...watch]);
  for (const name of unwatch) watched.delete(name);
  return { ...merged, watched_buckets: [...watched].sort() };
}

/** Each value with its setting's name. A team counts as a value too, since it may have no other. */
function rowsOf({ teams = {}, labels = {}, ...plain }: Settings): string[] {
  type Entry = [string, string[] | string | number | boolean | null];
  const lists: Entry[] = [
    ...Object.entries(plain),
    ['labels', Object.entries(labels).map((label) => label.join('='))],
    ['teams', Object.keys(teams)],
    ...Object.entries(teams).flatMap(([team, own]) =>
      teamSettings().map((name): Entry => [`teams.${team}.${name}`, own[name]]),
    ),
  ];
  return lists.flatMap(([name, values]) => [values ?? []].flat().map((value) => `${name} ${value}`));
}

/** A line for each value: its setting, itself, and whether it is new, kept or removed. */
export function compareSettings(last: Settings, next: Settings): string[][] {
  const [before, after] = [new Set(rowsOf(last)), new Set(rowsOf(next))];
  return [...new Set([...after, ...before])]
    .sort()
    .map((row) => [...row.split(' '), after.has(row) ? (before.has(row) ? 'kept' : 'new') : 'REMOVED']);
}

/** The deployment that the module makes of these settings. */
export function deploymentWith(deployment: Deployment, { work_bucket, teams = {} }: Settings): Deployment {
  return { ...deployment, teams, workBucket: work_bucket ?? bucketName(deployment, 'work') };
}
