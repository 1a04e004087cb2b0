#!/usr/bin/env node
// The commands are bundled as CommonJS, which Node loads sooner than modules.
import { createRequire } from 'node:module';

createRequire(import.meta.url)('./cli-main.cjs');
