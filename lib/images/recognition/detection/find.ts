// From the search's peaks to detections: each is judged by the dense template, refined if it shows promise,
// and accepted unless better ones have used its evidence.
import { dot, isConstant, sum } from '../../../core/arrays.js';
import { runs } from '../../../core/tasks.js';
import type { Raster } from '../../image.js';
import type { Extractor } from '../extractor.js';
import type { Box } from '../warp.js';
import { Accepted, type Match } from './evidence.js';
import { angleBetween, bestFirst, BoxIndex, distinct, overlap, type ScoredBox } from './overlap.js';
import { isCoarse, lowered, type Query } from './query.js';
import { approach, look, moved, pinpoint } from './refine.js';
import { search } from './search.js';
import { coveredScore } from './threshold.js';

/** Boxes within this share of their width, this ratio of sizes and these degrees would climb to one peak. */
const SAME_POSE = { apart: 0.05, ratio: 1.3, degrees: 20 };
/** The peaks of one object at neighbouring sizes lie within this share of its width. */
const SAME_OBJECT = 0.12;
/** Peaks that are judged though they are under the bar, so that the best rejected score is known. */
const RUNNERS_UP = 1;
/** A candidate with less than this share of a rival's score would not overtake it. */
const RIVAL = 0.7;
/** After its leaps, a candidate with less than this share of the threshold would not reach it. */
const CLOSE = 0.88;
/** A score this low is clutter's, and its pose is not worth refining. */
const FAINT = 4.5;
/** In made-up heaps of parts and rows of cars, true matches shared at most 0.3, and strong false ones 0.6 or more. */
const MOST_SHARED = 0.5;
/** A box that a better one covers by more than this is mostly on that object, which is no ordinary clutter. */
const COVERED = 0.35;
/** A peak on a better one's box, with less than this share of its score, is a partial match of that object. */
const SIDE_LOBE = 0.4;
/** Boxes that are cut out at once. */
const RUN = 32;

function isSamePose(a: Box, b: Box, apart = SAME_POSE.apart): boolean {
  return (
    Math.hypot(a.x - b.x, a.y - b.y) < apart * Math.sqrt(b.width * b.height) &&
    Math.max(a.width / b.width, b.width / a.width) < SAME_POSE.ratio &&
    angleBetween(a, b) < SAME_POSE.degrees
  );
}

const covering =
  (share: number) =>
  (box: Box, better: Box): boolean =>
    overlap(better, box) > share;

/** Each box at its best place nearby, with its dense score. */
async function judge(
  extractor: Extractor,
  image: Raster,
  query: Query,
  boxes: readonly Box[],
): Promise<ScoredBox[]> {
  const judged: ScoredBox[] = [];
  for (const [first, end] of runs(boxes.length, RUN)) {
    const allowed = boxes.slice(first, end).map((box) => moved(query, box, 0, 0));
    judged.push(...(await look(extractor, image, query, allowed)));
  }
  return judged;
}

/**
 * Up to `most` matches in a standardised image, best first, whose boxes overlap little. `most` cuts the search
 * short, so it may find fewer than there are. Unless `precise`, they are left a pixel or two from their peaks.
 */
export async function findBest(
  extractor: Extractor,
  image: Raster,
  query: Query,
  { most = 1, precise = true } = {},
): Promise<ScoredBox[]> {
  const [{ peaks }] = await search(extractor, image, [query]);
  const high = peaks.filter(({ score }) => score >= lowered(query, query.detector.proposal));
  const candidates = distinct(high, covering(2 * COVERED), 3 * most + (precise ? 8 : 2));
  const promising = (await judge(extractor, image, query, candidates)).filter(
    ({ score }) => score >= lowered(query, query.detector.promise),
  );
  const climbed: ScoredBox[] = [];
  for (const box of distinct(promising, covering(2 * COVERED), most + 1)) {
    const beaten = climbed.some(
      (rival) => box.score < RIVAL * rival.score && (most === 1 || overlap(rival, box) > COVERED),
    );
    if (beaten) continue;
    const rough = await approach(extractor, image, query, box);
    const isWorthIt = precise && rough.score >= lowered(query, CLOSE);
    climbed.push(isWorthIt ? await pinpoint(extractor, image, query, rough) : rough);
  }
  return distinct(
    climbed.filter(({ score }) => score >= query.threshold),
    covering(COVERED),
    most,
  );
}

/** A match of one of several queries. */
export interface Hit extends Match {
  query: Query;
  /** The query's place in its group. */
  template: number;
}

export interface Finding {
  /** Best first. */
  accepted: Hit[];
  /** The best match that fell short of its threshold. */
  rejected?: Hit;
  /** The lowest of the queries' thresholds in this scene. */
  threshold: number;
}

/** A peak at a neighbouring size pulls a better one its way by what it scores over this share of it. */
const PULL = 0.7;

/** The search steps over most sizes, so each of the chosen peaks takes a mean of the sizes at which it shows. */
function betweenSizes(chosen: readonly ScoredBox[], peaks: readonly ScoredBox[]): Box[] {
  const index = new BoxIndex<ScoredBox>(peaks);
  for (const peak of peaks) index.add(peak);
  return chosen.map((box) => {
    const same = index.overlapping(box).filter((peak) => isSamePose(peak, box, SAME_OBJECT));
    const pulls = same.map(({ score }) => Math.max(0, score - PULL * box.score));
    const zooms = same.map(({ width }) => Math.log(width / box.width));
    const zoom = Math.exp(dot(pulls, zooms) / (sum(pulls) || 1));
    return { ...box, width: box.width * zoom, height: box.height * zoom };
  });
}

/** Those of a query's peaks that the dense template should see, with the scores that it gives them. */
async function hitsOf(
  extractor: Extractor,
  image: Raster,
  query: Query,
  peaks: ScoredBox[],
): Promise<ScoredBox[]> {
  // Only a large, sharp template can tell apart objects that nearly coincide.
  const repeats = isCoarse(query) ? isSamePose : covering(2 * COVERED);
  const ranked = distinct(
    peaks,
    (peak, better) =>
      repeats(peak, better) || (peak.score < SIDE_LOBE * better.score && overlap(better, peak) > COVERED),
  );
  const high = ranked.filter(({ score }) => score >= lowered(query, query.detector.proposal)).length;
  const chosen = ranked.slice(0, high + RUNNERS_UP);
  const judged = await judge(extractor, image, query, isCoarse(query) ? betweenSizes(chosen, peaks) : chosen);
  return distinct(judged, repeats);
}

/** The scene that hits compete in, and how much two of their boxes may overlap. */
interface Contest {
  extractor: Extractor;
  image: Raster;
  mostOverlap: number;
}

/**
 * The score that a hit earns by its own evidence, or -Infinity if it only repeats accepted ones. A rough score is
 * taken to be `ripe`, a share, of what it will become, and yields only to those that are clearly better.
 */
async function earnedBy(
  hit: Hit,
  accepted: Accepted<Hit>,
  { image, mostOverlap }: Contest,
  ripe = 1,
): Promise<number> {
  const rivals = ripe < 1 ? hit.score / RIVAL : -Infinity;
  const covered = accepted.overlapOf(hit, rivals);
  const bar = covered > COVERED ? ripe * coveredScore(hit.query, image) : -Infinity;
  if (hit.score < bar || (ripe === 1 && covered > mostOverlap)) return -Infinity;
  const shared = await accepted.sharedBy(hit, rivals);
  const earned = (1 - shared) * hit.score;
  return shared > MOST_SHARED || earned < bar ? -Infinity : earned;
}

/** Refining is the costly step, so it skips the hits that show no promise, or that clearly better ones explain. */
async function refineAll(contest: Contest, hits: readonly Hit[]): Promise<Hit[]> {
  const { extractor, image } = contest;
  const surest = new Accepted<Hit>(extractor, image, hits);
  const refined: Hit[] = [];
  for (let hit of bestFirst(hits)) {
    const { query } = hit;
    const { promise } = query.detector;
    // The best is always refined, to tell how short it falls.
    const bar = refined.length > 0 ? lowered(query, promise) : -Number.MAX_VALUE;
    if (hit.score < bar || (await earnedBy(hit, surest, contest, promise)) < bar) continue;
    if (hit.score >= FAINT) {
      hit = { ...hit, ...(await approach(extractor, image, query, hit)) };
      if ((await earnedBy(hit, surest, contest, CLOSE)) >= lowered(query, CLOSE))
        hit = { ...hit, ...(await pinpoint(extractor, image, query, hit)) };
    }
    refined.push(hit);
    if (hit.score >= query.threshold) surest.add(hit);
  }
  return refined;
}

/** The hits compete for the scene's evidence, best first. */
async function choose(contest: Contest, hits: readonly Hit[]): Promise<Omit<Finding, 'threshold'>> {
  const refined = await refineAll(contest, hits);
  const accepted = new Accepted<Hit>(contest.extractor, contest.image, refined);
  const isShort = ({ score, query }: Hit): boolean => score < query.threshold;
  let rejected: Hit | undefined;
  for (const hit of bestFirst(refined)) {
    if (rejected && isShort(hit)) continue;
    const earned = await earnedBy(hit, accepted, contest);
    if (earned === -Infinity) continue;
    if (earned >= hit.query.threshold) accepted.add(hit);
    else if (isShort(hit)) rejected = hit;
  }
  return { accepted: accepted.matches, rejected: rejected ?? bestFirst(hits).find(isShort) };
}

/**
 * Every detection in a standardised image, for each group of queries. The queries of a group are one model's
 * templates, and compete with one another. No two boxes overlap by more than `mostOverlap`.
 */
export async function findAll(
  extractor: Extractor,
  image: Raster,
  groups: readonly (readonly Query[])[],
  mostOverlap: number,
): Promise<Finding[]> {
  const searches = await search(extractor, image, groups.flat());
  const isBlank = isConstant(image.data);
  const findings: Finding[] = [];
  let next = 0;
  for (const group of groups) {
    const hits: Hit[] = [];
    let threshold = Infinity;
    for (const [template, given] of group.entries()) {
      const { peaks, spread } = searches[next++];
      const query = { ...given, threshold: given.raised?.(spread) ?? given.threshold };
      threshold = Math.min(threshold, query.threshold);
      for (const box of await hitsOf(extractor, image, query, isBlank ? [] : peaks))
        hits.push({ ...box, query, template, detector: query.detector });
    }
    findings.push({ ...(await choose({ extractor, image, mostOverlap }, hits)), threshold });
  }
  return findings;
}
