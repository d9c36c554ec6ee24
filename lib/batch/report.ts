// A batch's report, in pages that are written a row at a time.
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, extname } from 'node:path';
import { range } from '../core/arrays.js';
import { writeBytes } from '../files/files.js';
import { FIT_HEADINGS, fitFacts } from '../images/models/report.js';
import { facts, html, note, picture, type Markup } from '../report/page.js';
import { tablePage } from '../report/table.js';
import type { JobResult } from './results.js';
import type { Store } from './store.js';

/** With their pictures, these are a few megabytes, which a browser opens at once. */
const ROWS_PER_PAGE = 500;

/** Failures, then the worst fits, then jobs that were not reached. */
const urgencyOf = (result: JobResult): number =>
  'momentError' in result ? result.momentError : result.status === 'failed' ? 1e9 : -1;

async function rowOf(result: JobResult, store: Store, columns: number): Promise<Markup> {
  const name = html`<th scope="row">${result.name}</th>`;
  if (!('model' in result)) {
    const text =
      result.status === 'failed' ? `Failed: ${result.error}` : 'Not reached. Run the same command again.';
    return html`<tr data-place="${result.status === 'failed' ? -1 : 1}">
      ${name}
      <td colspan="${columns - 1}" class="${result.status}">${text}</td>
    </tr>`;
  }
  const { preview } = (await store.recordOf(result.name)) ?? {};
  const pictures = (['sketch', 'samples'] as const).map(
    (kind) =>
      html`<td class="${kind}">
        ${preview && picture(Buffer.from(preview[kind], 'base64'), kind, undefined, 'jpeg')}
      </td>`,
  );
  const cells = fitFacts(result).map(({ text, value }) => html`<td data-value="${value}">${text}</td>`);
  return html`<tr data-place="0">
    ${name}${cells}${pictures}
  </tr>`;
}

/** The first page is at `path`, and report.html is followed by report.page-2.html. */
function pathOfPage(path: string, page: number): string {
  const extension = extname(path);
  return page === 0 ? path : `${path.slice(0, -extension.length)}.page-${page + 1}${extension}`;
}

function linksTo(path: string, pages: number, current: number): Markup {
  const links = range(pages).map((page) =>
    page === current
      ? html`<b>${page + 1}</b> `
      : html`<a href="${encodeURIComponent(basename(pathOfPage(path, page)))}">${page + 1}</a> `,
  );
  return html`<nav>Pages of ${ROWS_PER_PAGE} jobs, each sorted alone: ${links}</nav>`;
}

export async function writeReport(
  path: string,
  source: string,
  results: readonly JobResult[],
  store: Store,
): Promise<void> {
  const statuses = ['done', 'skipped', 'failed', 'waiting'].map(
    (status) => [status, results.filter((result) => result.status === status).length] as const,
  );
  const sortable = ['Job', ...FIT_HEADINGS];
  const fixed = ['Sketch', 'Samples'];
  const ordered = results.toSorted((a, b) => urgencyOf(b) - urgencyOf(a));
  async function* rowsOf(page: number): AsyncIterable<Markup> {
    for (const result of ordered.slice(page * ROWS_PER_PAGE, (page + 1) * ROWS_PER_PAGE))
      yield await rowOf(result, store, sortable.length + fixed.length);
    // The page is put in place next, and must not replace a later run's.
    store.checkTurn();
  }

  const pages = Math.ceil(results.length / ROWS_PER_PAGE);
  for (const page of range(pages)) {
    const intro = [
      facts(statuses),
      note('Failures come first, then the worst fits. A heading sorts by its column.'),
      pages > 1 && linksTo(path, pages, page),
    ];
    const table = tablePage(`Templates from ${source}`, intro, { sortable, fixed }, rowsOf(page));
    await writeBytes(pathOfPage(path, page), table);
  }
  for (let page = pages; existsSync(pathOfPage(path, page)); page++) await rm(pathOfPage(path, page));
}
