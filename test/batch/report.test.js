import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { batch } from 'sparse-frame';
import { jobsFolder, options, writeJob } from '../support/jobs.js';
import { needing } from '../support/programs.js';
import { SMALL } from '../support/workspace.js';

const { program, test } = needing('chromium', 'chromium-browser', 'google-chrome');
const HOSTILE = '<img src=x onerror=alert(1)>';

/** Opens a page, and lists whatever it asks for or complains of. */
async function visit(t, path) {
  const browser = await chromium.launch({ executablePath: program });
  t.teardown(() => browser.close());
  const page = await browser.newPage();
  const [address, surprises] = [pathToFileURL(path).href, []];
  page.on('request', (request) => request.url() === address || surprises.push(request.url()));
  for (const event of ['dialog', 'pageerror', 'console']) page.on(event, () => surprises.push(event));
  await page.goto(address);
  const widths = await page.locator('img').evaluateAll((images) => images.map((image) => image.naturalWidth));
  return { page, surprises, widths };
}

test("a batch's report shows names as text, and sorts with failures first", async (t) => {
  const { path, results } = await jobsFolder(t, 3);
  await writeJob(path, HOSTILE, 9);
  await mkdir(path('jobs', `z${HOSTILE}`));
  await batch(path('jobs'), path('out'), options);
  const { page, surprises, widths } = await visit(t, path('out/report.html'));
  t.true(widths.length === 8 && widths.every((width) => width > 100));

  const names = () => page.locator('tbody th').allTextContents();
  const fitted = (await results()).filter(({ status }) => status === 'done');
  const bestFirst = fitted.toSorted((a, b) => a.momentError - b.momentError).map(({ name }) => name);
  t.deepEqual(await names(), [`z${HOSTILE}`, ...bestFirst.toReversed()]);
  t.regex(await page.locator('.failed').textContent(), /z<img src=x onerror=alert\(1\)> holds no PNG/);
  await page.getByRole('button', { name: 'Moment error' }).click();
  t.deepEqual(await names(), [`z${HOSTILE}`, ...bestFirst]);
  for (let click = 0; click < 2; click++) await page.getByRole('button', { name: 'Job' }).click();
  t.deepEqual(await names(), [`z${HOSTILE}`, 'job02', 'job01', 'job00', HOSTILE]);
  t.deepEqual(surprises, []);
});

test("learn's report has the images, samples, sketch and convergence", async (t) => {
  const { path, start } = await jobsFolder(t, 1);
  t.like(await start(`learn jobs/job00 -o <b>m.npz --report r.html ${SMALL}`).ended, { status: 0 });
  const { page, surprises, widths } = await visit(t, path('r.html'));
  t.is(await page.locator('h1').textContent(), '<b>m.npz');
  t.true(widths.length === 3 && widths.every((width) => width > 0));
  t.regex(await page.locator('svg').textContent(), /iteration/);
  t.deepEqual(surprises, []);
});

test('a long report is cut into linked pages, and a shorter one removes the rest', async (t) => {
  const { path } = await jobsFolder(t, 1);
  await writeFile(path('jobs.jsonl'), `${'{}\n'.repeat(500)}{"images":"jobs/job00"}`);
  const report = path('out/a #1.html');
  await batch(path('jobs.jsonl'), path('out'), { ...options, report });
  const { page } = await visit(t, report);
  t.is(await page.locator('tbody tr').count(), 500);
  await page.getByRole('link', { name: '2' }).click();
  await page.waitForURL(/page-2/);
  t.deepEqual(await page.locator('tbody th').allTextContents(), ['job00']);
  await batch(path('jobs'), path('out'), { ...options, report });
  t.deepEqual(
    (await readdir(path('out'))).filter((name) => name.endsWith('.html')),
    ['a #1.html'],
  );
});
