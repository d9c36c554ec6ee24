// Makes a fresh clone ready to run: installs what is missing, compiles the TypeScript and builds the
// addon. Its arguments go to build.js.
import { installDependencies, run, tsc } from './programs.js';

installDependencies();
run([process.execPath, tsc]);
run([process.execPath, 'scripts/build.js', ...process.argv.slice(2)]);
