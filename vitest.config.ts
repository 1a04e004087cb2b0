import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const common = {
  // Google's clients probe the cloud metadata address when they find no credentials.
  env: { METADATA_SERVER_DETECTION: 'none' },
  testTimeout: 120_000,
  hookTimeout: 120_000,
};

const NEED_A_FRESH_PROCESS = [
  // Google's auth library keeps what it learns about credentials for the life of a process.
  'test/google/connect.test.ts',
  // These replace constants of modules that other files have loaded.
  'test/pipelines/parts.test.ts',
  'test/pipelines/resume.test.ts',
];

export default defineConfig({
  test: {
    globalSetup: 'test/support/global-setup.ts',
    maxWorkers: Math.min(availableParallelism(), 6),
    projects: [
      // Sharing a process saves each file from loading the source and the rules anew.
      {
        test: {
          ...common,
          name: 'shared',
          include: ['test/**/*.test.ts'],
          exclude: NEED_A_FRESH_PROCESS,
          isolate: false,
        },
      },
      { test: { ...common, name: 'fresh', include: NEED_A_FRESH_PROCESS } },
    ],
  },
});
