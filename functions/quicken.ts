import { compile, type z } from 'zod';

/** Compiling takes as long as about a thousand parses save, so a process that makes a few never pays for it. */
const WARM_AFTER = 200;

/** Gives the schema, and once it has been asked for often, zod's compiled form of it, which reads alike. */
export function quicken<Schema extends z.ZodType>(schema: Schema): () => Schema {
  let uses = 0;
  let current = schema;
  return () => {
    if (++uses === WARM_AFTER) current = compile(schema);
    return current;
  };
}
