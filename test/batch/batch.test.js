import { mkdir, readdir, readFile, rm, symlink, truncate, utimes, writeFile } from 'node:fs/promises';
import { setTimeout } from 'node:timers/promises';
import test from 'ava';
import { batch, loadModel, openClasses } from 'sparse-frame';
import {
  diskFullAfter,
  jobsFolder,
  options,
  stallingAfter,
  until,
  untilStalled,
  writeJob,
} from '../support/jobs.js';
import { seeded } from '../support/numbers.js';
import { SMALL } from '../support/workspace.js';

const COMMAND = `batch jobs -o out ${SMALL} --backend cpu --json`;

test('a rerun skips what is done, and redoes what has changed or is damaged', async (t) => {
  const { path, results, checkWhole } = await jobsFolder(t, 5);
  const run = (own) => batch(path('jobs'), path('out'), { ...options, ...own });
  const progress = [];
  t.like(await run({ report: false, onProgress: (step) => progress.push(step) }), {
    done: 5,
    skipped: 0,
    unconverged: 0,
    failed: [],
  });
  t.true(progress.every(({ done, total, rate }, i) => done === i + 1 && total === 5 && rate > 0));
  await checkWhole();

  await utimes(path('jobs/job00/0.png'), 1, 1);
  t.like(await run({ threads: 1 }), { done: 0, skipped: 5 });
  t.is((await readFile(path('out/report.html'), 'utf8')).match(/<img /g).length, 10);

  await writeJob(path, 'job01', 77);
  await truncate(path('out/job02.npz'), 100);
  await rm(path('out/job03.npz'));
  await writeFile(path('out/.records/job04.json'), '{');
  await run();
  t.deepEqual(
    (await results()).map(({ status }) => status),
    ['skipped', 'done', 'done', 'done', 'done'],
  );
  await checkWhole();
  t.like(await run({ seed: 4, concurrency: 3 }), { done: 5, skipped: 0 });
  await checkWhole({ ...options, seed: 4 });
});

test('a bad job is recorded with its cause, the rest go on, and the status says so', async (t) => {
  const { path, start, results } = await jobsFolder(t, 2);
  await truncate(path('jobs/job00/1.png'), 60);
  await mkdir(path('jobs/empty'));
  await writeJob(path, 'far', 5, 'elsewhere');
  await symlink(path('elsewhere/far'), path('jobs/linked'));
  await symlink(path('elsewhere/absent'), path('jobs/dangling'));
  const { status, stdout, stderr } = await start(COMMAND).ended;
  t.is(status, 1);
  const { done, failed } = JSON.parse(stdout);
  t.deepEqual(
    [done, ...failed.map(({ name, code }) => `${name} ${code}`)],
    [2, 'dangling ERR_FILE_NOT_FOUND', 'empty ERR_INPUT', 'job00 ERR_INPUT'],
  );
  await t.throwsAsync(openClasses(path('jobs')), { message: /dangling: no such file/ });
  t.regex(stderr, /empty: .*holds no PNG[^]*job00: .*1\.png/);
  t.deepEqual(
    (await results()).map((result) => result.status),
    ['failed', 'failed', 'failed', 'done', 'done'],
  );
});

test('a list gives each job its own options, as Windows saves it too', async (t) => {
  const { path, results } = await jobsFolder(t, 2);
  const lines = [
    { images: 'jobs/job00', wavelets: 3 },
    {
      name: 'café',
      images: ['jobs\\job01\\0.png', path('jobs/job00')],
      options: { size: '16x12', 'local-contrast': true },
    },
    '',
    { name: 'JOB00', images: 'jobs/job01' },
    { name: '../out', images: 'jobs/job01' },
    { name: 'typo', images: 'jobs/job01', wavelet: 3 },
    { name: 'greedy', images: 'jobs/job01', threads: 99 },
    '{"name":',
  ].map((line) => (typeof line === 'string' ? line : JSON.stringify(line)));
  await writeFile(path('jobs.jsonl'), `\uFEFF${lines.join('\r\n')}\r\n`, 'utf16le');
  await batch(path('jobs.jsonl'), path('out'), { ...options, report: false });
  const [first, second, ...bad] = await results();
  t.like(
    [first, second],
    [
      { name: 'job00', wavelets: 3 },
      { name: 'café', images: 3 },
    ],
  );
  t.like((await loadModel(path('out/café.npz'))).settings, {
    size: { width: 16, height: 12 },
    localContrast: true,
    scales: [0.5],
  });
  [
    /same name/,
    /line 5: name: /,
    /line 6: wavelet: no such option/,
    /line 7: threads: no such/,
    /line 8: .*JSON/,
  ].forEach((cause, i) => t.regex(bad[i].error, cause));
  t.deepEqual((await readdir(path())).sort(), ['jobs', 'jobs.jsonl', 'out']);
});

test('one table of boxes serves every job', async (t) => {
  const { path, results } = await jobsFolder(t, 3);
  const rows = ['job00/0.png', 'job01/0.png', 'job01/1.png'].map((file) => `jobs/${file},2,2,20,16`);
  await writeFile(path('boxes.csv'), ['file,left,top,width,height', ...rows].join('\n'));
  await batch(path('jobs'), path('out'), { ...options, boxes: path('boxes.csv'), report: false });
  const [one, two, none] = await results();
  t.deepEqual([one.images, two.images], [1, 2]);
  t.regex(none.error, /has no box for/);
});

test('on a terminal, a bar shows the rate and the time left', async (t) => {
  const { start } = await jobsFolder(t, 2);
  const terminal = ['--import', 'data:text/javascript,process.stderr.isTTY=true;process.stderr.columns=100'];
  const { status, stderr } = await start(COMMAND, { node: terminal }).ended;
  t.is(status, 0);
  t.regex(stderr, /batch \[=+-+\] 1\/2, [\d.]+ a second, \d+s left/);
});

test('wrong calls are refused before any work', async (t) => {
  const { path } = await jobsFolder(t, 1);
  await t.throwsAsync(batch(path('jobs'), path('out'), { wavelets: 0 }), { message: /^wavelets: / });
  await t.throwsAsync(batch(path('jobs/job00'), path('out')), { message: /holds no jobs/ });
  await writeFile(path('results.jsonl'), '{"images":"jobs/job00"}');
  await t.throwsAsync(batch(path('results.jsonl'), path()), { message: /is also an input/ });
});

test('killed at random moments, it loses nothing and repeats no line', async (t) => {
  const { path, start, models, checkWhole } = await jobsFolder(t, 24);
  const { uniform } = seeded(1);
  const countDone = async () =>
    (await readdir(path('out/.records')).catch(() => [])).filter((name) => name.endsWith('.json')).length;
  for (let kill = 0; kill < 3; kill++) {
    const before = await countDone();
    const { child, ended } = start(COMMAND);
    await until(async () => (await countDone()) > before || child.exitCode !== null);
    await setTimeout(80 * uniform());
    child.kill('SIGKILL');
    await ended;
    for (const name of await models()) await loadModel(path('out', name));
  }
  await writeFile(path('out', `.${crypto.randomUUID()}.tmp`), 'half');
  const { done, skipped } = JSON.parse((await start(COMMAND).ended).stdout);
  t.true(skipped > 0 && done + skipped === 24);
  await checkWhole();
  t.deepEqual(
    (await readdir(path('out'))).filter((name) => !name.endsWith('.npz')),
    ['.records', 'report.html', 'results.jsonl'],
  );
});

for (const [signal, expected] of [
  ['SIGINT', 130],
  ['SIGTERM', 143],
]) {
  test(`${signal} stops it, with results and a report of how far it came`, async (t) => {
    const { path, start, results, allowModels } = await jobsFolder(t, 10);
    // Four jobs are in hand at most, so the fifth starts only once one is done.
    const run = start(`${COMMAND} --threads 2`, { node: stallingAfter(4) });
    await untilStalled(run);
    run.child.kill(signal);
    await until(() => /error: /.test(run.output.stderr));
    await allowModels();
    const { status, stdout, stderr } = await run.ended;
    t.deepEqual([status, stdout], [expected, '']);
    t.is(
      stderr.replaceAll('stalled\n', ''),
      'error: stopped. What was finished is kept; run the same command again to go on.\n',
    );
    t.deepEqual([...new Set((await results()).map(({ status }) => status))].sort(), ['done', 'waiting']);
    t.regex(await readFile(path('out/report.html'), 'utf8'), /Not reached/);
  });
}

test('a full disk stops it with the cause, and a rerun finishes', async (t) => {
  const { path, start, checkWhole } = await jobsFolder(t, 6);
  const { status, stderr } = await start(COMMAND, { node: diskFullAfter(5) }).ended;
  t.is(status, 1);
  t.regex(stderr, /^error: cannot write .*: the disk is full/);
  t.false((await readdir(path('out'), { recursive: true })).some((name) => name.endsWith('.tmp')));
  t.like(await start(COMMAND).ended, { status: 0 });
  await checkWhole();
});

test('of two runs of the same jobs in one folder, the later wins, and a run of other jobs disturbs neither', async (t) => {
  const { path, start, checkWhole, allowModels } = await jobsFolder(t, 2);
  const older = start(`${COMMAND} --seed 9 --threads 1`, { node: stallingAfter(0) });
  await untilStalled(older);
  await writeJob(path, 'other', 1, 'others');
  await batch(path('others'), path('out'), options);
  await rm(path('out/other.npz'));
  t.is((await readdir(path('out/.records/.runs'))).length, 1);

  await batch(path('jobs'), path('out'), options);
  await allowModels();
  t.regex((await older.ended).stderr, /error: a later run has taken over these jobs/);
  await checkWhole();
  t.deepEqual(await readdir(path('out/.records/.runs')), []);
});
