// Compiles the TypeScript. npm runs this in a clone, before it packs one, and to install from a git URL.
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fail, root, run, tsc } from './programs.js';

// Before version 12, npm passes -g on to the install that should fetch a temporary clone's dependencies. That one
// fetches none, and replaces the folder that the outer install is filling, so nothing done here could save it.
if (!existsSync(tsc)) {
  fail(
    process.env._PACOTE_NO_PREPARE_
      ? 'npm 11 and earlier cannot install a git URL with -g. Run "npm pack URL", then "npm install -g ./FILE.tgz".'
      : 'TypeScript is not installed. Run "npm ci --include=dev" in the clone first.',
  );
}
rmSync(join(root, 'dist'), { recursive: true, force: true });
// Types are checked by `npm run lint` and `npm test`; an install need not wait for that.
run([process.execPath, tsc, '--noCheck']);
