import { compile, type z } from 'zod';

/** Compiling takes up to 35 ms, which neither a cold start nor a short command should pay. */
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
