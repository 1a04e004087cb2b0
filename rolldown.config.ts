import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { defineConfig, type Plugin, type RolldownOptions } from 'rolldown';
import { shortHash } from './functions/hash.ts';
import manifest from './package.json' with { type: 'json' };
import { bundleLicences } from './scripts/deploy/bundle-licences.ts';
import { bundleManifest } from './scripts/deploy/bundle-manifest.ts';

/** These read files beside their own code, so they are installed. Everything else is bundled. */
const GOOGLE_PACKAGES = Object.keys(manifest.dependencies)
  .filter((name) => /google|grpc/.test(name))
  .map((name) => new RegExp(`^${name}(/|$)`));

/** Names stay, for stack traces. One character beyond ASCII would make V8 hold the whole file at two bytes each. */
const COMPACT = { compress: false, mangle: false, codegen: { removeWhitespace: true, asciiOnly: true } };

const FONT = 'node_modules/@fontsource-variable/inter';

/** The console's files that are no code. Its style sheets become one, in the order of their names. */
function copyConsoleFiles(): void {
  cpSync('scripts/console/public', 'dist/console', { recursive: true });
  cpSync(`${FONT}/files/inter-latin-wght-normal.woff2`, 'dist/console/inter.woff2');
  cpSync(`${FONT}/LICENSE`, 'dist/console/inter.licence.txt');
  const sheets = readdirSync('scripts/console/styles').map((name) =>
    readFileSync(`scripts/console/styles/${name}`),
  );
  writeFileSync('dist/console/console.css', Buffer.concat(sheets));
}

/** Gives a bundle the hash of the runner, which is built first. */
const runnerHash: Plugin = {
  name: 'runner-hash',
  load: {
    filter: { id: /functions.job.runner-hash\.ts$/ },
    handler: () => `export const RUNNER_HASH = '${shortHash(readFileSync('dist/runner/runner.mjs'), 32)}';`,
  },
};

/** A bundle that Google's buildpack takes, with the folders that it reads beside its code. */
function deployed(input: string, dir: string, folders: Record<string, string>): RolldownOptions {
  const copyFolders = () => {
    for (const [name, from] of Object.entries(folders)) cpSync(from, `${dir}/${name}`, { recursive: true });
  };
  return {
    input: { index: input },
    platform: 'node',
    // The framework calls the functions that were registered with its own copy.
    external: ['@google-cloud/functions-framework'],
    // Google's clients work out paths as they load, though they read their protos from the bundle.
    transform: { define: { __dirname: 'import.meta.dirname' } },
    plugins: [
      runnerHash,
      bundleManifest(),
      bundleLicences('licences.txt'),
      { name: 'folders', writeBundle: copyFolders },
    ],
    output: {
      dir,
      cleanDir: true,
      chunkFileNames: 'part-[name].js',
      // Google's generated code is mostly comments, which would stay in memory.
      minify: COMPACT,
    },
  };
}

export default defineConfig([
  {
    input: { runner: 'runner/main.ts' },
    platform: 'node',
    plugins: [bundleLicences('licences.txt')],
    // Each step of each task loads it. Without paths in comments, its hash is the same wherever it is built.
    output: {
      dir: 'dist/runner',
      entryFileNames: '[name].mjs',
      codeSplitting: false,
      minify: { mangle: false },
    },
  },
  {
    input: { console: 'scripts/console/main.tsx' },
    platform: 'browser',
    tsconfig: 'scripts/console/tsconfig.json',
    plugins: [bundleLicences('licences.txt'), { name: 'console-files', writeBundle: copyConsoleFiles }],
    output: { dir: 'dist/console', minify: true },
  },
  {
    input: { cli: 'scripts/cli/bin.ts', 'functions-host': 'scripts/local/dev/functions-host.ts' },
    platform: 'node',
    external: GOOGLE_PACKAGES,
    output: { dir: 'dist' },
  },
  {
    input: { 'cli-main': 'scripts/cli/main.ts' },
    platform: 'node',
    external: GOOGLE_PACKAGES,
    preserveEntrySignatures: 'allow-extension',
    plugins: [runnerHash, bundleLicences('cli.licences.txt')],
    // Chunks lie beside cli.js, so every module finds the package's root at `..`.
    output: {
      dir: 'dist',
      format: 'cjs',
      strict: true,
      entryFileNames: '[name].cjs',
      chunkFileNames: 'cli-[name].cjs',
      // Node's start grows with each file and each byte, so all that `plan` needs is in one file.
      codeSplitting: {
        groups: [
          {
            name: 'core',
            test: /scripts.cli.(plan.plan-files|commands.)|functions.api.errors|package\.json/,
          },
          // Only the server takes zod whole, with its fifty languages.
          {
            name: 'zod-whole',
            test: /zod.(index|v4.(locales.(?!en\.js)|classic.external|core.(index|compile)))/,
            priority: 1,
            includeDependenciesRecursively: false,
          },
        ],
      },
      minify: COMPACT,
    },
  },
  {
    input: { client: 'scripts/client/index.ts' },
    platform: 'node',
    external: GOOGLE_PACKAGES,
    plugins: [runnerHash, bundleLicences('client.licences.txt')],
    output: { dir: 'dist', chunkFileNames: 'client-[name].js' },
  },
  deployed('functions/index.ts', 'dist/functions', { rules: 'rules' }),
  deployed('scripts/server/hosted.ts', 'dist/server', { rules: 'rules', console: 'dist/console' }),
]);
