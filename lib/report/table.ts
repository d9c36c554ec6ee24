// A page that is one long table, sortable by its headings. Rows with a lower `data-place` always come first.
import { html, pageAround, type Content, type Markup } from './page.js';

const STYLE = `
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; padding: 0.3em 0.6em; border-bottom: 1px solid #d8dde3; }
tbody th, .failed { overflow-wrap: anywhere; }
thead th { position: sticky; top: 0; background: #fff; }
th button { font: inherit; color: #1f66b3; background: none; border: 0; padding: 0; cursor: pointer; }
th[aria-sort="ascending"]::after { content: " ↑"; }
th[aria-sort="descending"]::after { content: " ↓"; }
td img { width: auto; max-width: 360px; image-rendering: auto; }
.failed { color: #b3261e; }
`;

const SCRIPT = `
document.querySelector('thead').addEventListener('click', ({ target }) => {
  const heading = target.closest('th');
  if (!heading?.querySelector('button')) return;
  const way = heading.ariaSort === 'ascending' ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = way > 0 ? 'ascending' : 'descending';
  const [body, column] = [document.querySelector('tbody'), heading.cellIndex];
  const value = (row) => Number(row.cells[column]?.dataset.value ?? 0);
  const compare = (a, b) =>
    column > 0 ? value(a) - value(b) : a.cells[0].textContent.localeCompare(b.cells[0].textContent, [], { numeric: true });
  for (const row of [...body.rows].sort((a, b) => a.dataset.place - b.dataset.place || way * compare(a, b))) body.append(row);
});
`;

export async function* tablePage(
  title: string,
  intro: Content,
  { sortable, fixed }: Record<'sortable' | 'fixed', readonly string[]>,
  rows: AsyncIterable<Markup>,
): AsyncIterable<string> {
  const [before, after] = pageAround(title, { style: STYLE, script: SCRIPT });
  const headings = [
    sortable.map((text) => html`<th><button>${text}</button></th>`),
    fixed.map((text) => html`<th>${text}</th>`),
  ];
  yield `${before}${html`${intro}`.source}<table><thead><tr>${html`${headings}`.source}</tr></thead><tbody>`;
  for await (const row of rows) yield row.source;
  yield `</tbody></table>${after}`;
}
