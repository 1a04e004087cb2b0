/** Part of the build. Leaves out work of libraries whose result the functions never use. */
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { Plugin } from 'rolldown';
import { isRecord } from '../../functions/is-record.ts';

function replacing(name: string, code: string): Plugin {
  const id = `\0trimmed:${name}`;
  return {
    name: `trim-${name}`,
    resolveId: { filter: { id: new RegExp(`^${name}$`) }, handler: () => id },
    load: { filter: { id: new RegExp(`^${id}$`) }, handler: () => code },
  };
}

/** The functions use only the generated client, which the package does not export alone. */
export function onlyFirestoreClient(): Plugin {
  const name = '@google-cloud/firestore';
  const client = join(dirname(createRequire(import.meta.url).resolve(name)), 'v1/firestore_client.js');
  return replacing(
    name,
    `import { FirestoreClient } from ${JSON.stringify(client)}; export default { v1: { FirestoreClient } };`,
  );
}

/** The rules engine's own resolver of paths, which every engine here replaces. */
export function withoutJsonPath(): Plugin {
  return replacing(
    'jsonpath-plus',
    'export function JSONPath() { throw new Error("JSONPath is not bundled."); }',
  );
}

type Edit = [pattern: RegExp, replacement: string];

const UNUSED: [file: RegExp, ...edits: Edit[]][] = [
  // Message classes that are only exported. Calls use the protos' JSON.
  [/google-gax.build.protos.(iam_service|locations)\.js$/, [/^.*$/gs, 'module.exports = {};']],
  // The stack of each call, kept for its error. Behind Google's clients it shows only their own frames.
  [/grpc-js.build.src.client\.js$/, [/callerStackError = new Error\(\)/g, 'callerStackError = {}']],
  // Each call words its deadline twice for a trace that is off. With the trace on, it now reads as a number.
  [
    /grpc-js.build.src.deadline\.js$/,
    [/function deadlineToString\(deadline\) \{/g, '$& return String(+deadline);'],
  ],
  // Descriptors of every message, which only a gRPC server's reflection reads.
  [
    /proto-loader.build.src.index\.js$/,
    [/require\("protobufjs\/ext\/descriptor"\)/g, '{}'],
    [/root\.toDescriptor\('proto3'\)\.file/g, '[]'],
    [/const \w+Descriptor = \w+\.toDescriptor\('proto3'\);/g, ''],
    [/type: \w+Descriptor\.\$type\.toObject\(.*\),/g, ''],
  ],
];

const PROTOS =
  /(@google-cloud.\w+.build.protos.(protos|v1)|google-gax.build.protos.(operations|locations|iam_service))\.json$/;

/**
 * Batch's preview API, and what only describes or annotates protos: descriptors, `google.api` and, below,
 * extensions. A client makes a class for each type as it starts.
 */
const NEVER_SENT =
  /^(v1alpha|api|\w*Descriptor(Proto|Set)|UninterpretedOption|FeatureSet(Defaults)?|\w+CodeInfo|(File|Message|Field|Oneof|Enum|EnumValue|Service|Method|ExtensionRange)Options)$/;

function withoutUnsentTypes(key: string, value: unknown): unknown {
  if (key !== 'nested' || !isRecord(value)) return value;
  const isSent = ([name, type]: [string, unknown]) =>
    !NEVER_SENT.test(name) && !(isRecord(type) && 'extend' in type);
  return Object.fromEntries(Object.entries(value).filter(isSent));
}

/** Work that Google's clients do for features that the functions lack. */
export function withoutUnusedWork(): Plugin {
  return {
    name: 'trim-clients',
    load: {
      filter: { id: PROTOS },
      handler: (id) => JSON.stringify(JSON.parse(readFileSync(id, 'utf8'), withoutUnsentTypes)),
    },
    transform: {
      filter: { id: UNUSED.map(([file]) => file) },
      handler(code, id) {
        const [, ...edits] = UNUSED.find(([file]) => file.test(id)) ?? [];
        return edits.reduce((text, [pattern, replacement]) => {
          if (text.search(pattern) < 0) throw new Error(`${id} no longer has ${String(pattern)}.`);
          return text.replace(pattern, replacement);
        }, code);
      },
    },
  };
}
