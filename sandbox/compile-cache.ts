import { fileURLToPath } from 'node:url';

/** Node.js caches stripped TypeScript and V8 bytecode here, which shortens the start of CLI processes and Lambda threads. */
export const COMPILE_CACHE_DIRECTORY = fileURLToPath(new URL('../node_modules/.cache/sandbox', import.meta.url));
