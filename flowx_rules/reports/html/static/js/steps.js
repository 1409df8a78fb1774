// Data lineage as steps from asset to asset, and from column to column, under the current filters.

import { buildIndex, report } from "report/data.js";
import { getElement } from "report/dom.js";
import { getShownMatchKinds, isShown, memoizeByFilters } from "report/filters.js";
import { compareText } from "report/format.js";
import { getMatchedHandoffs } from "report/links.js";

/**
 * @typedef {"upstream" | "downstream"} Side
 * @typedef {Flow & { matchKind: string }} Step
 *   `matchKind` is "" if the activity names `source` itself, and otherwise tells how its read matches `source`.
 * @typedef {object} ColumnFields
 * @property {string} sourceColumn
 * @property {string} sinkColumn
 * @property {boolean} isIndirect
 * @property {string} transformation
 * @property {string} expression
 * @typedef {Step & ColumnFields} ColumnStep
 */

/** @type {Side[]} */
export const SIDES = ["upstream", "downstream"];

const getReadMatches = buildIndex(report.matches, ({ activity, read }) => `${activity} ${read}`);
export const getMatchesByRead = buildIndex(report.matches, (match) => match.read);
export const getMatchesByWritten = buildIndex(report.matches, (match) => match.written);

/** @template K, V @param {(key: K) => V} compute @returns {(key: K) => V} */
function memoize(compute) {
  const cache = new Map();
  return (key) => {
    if (!cache.has(key)) cache.set(key, compute(key));
    return cache.get(key);
  };
}

/** Index `flows` as steps, in which the assets that a source matches replace that source.
 * Steps are built for one asset at a time, since a wildcard multiplies its flows by its matches.
 * @template {Flow} T @param {T[]} flows
 * @param {(flow: T, written: number) => boolean} canSupply Whether a matched asset can be the flow's source. */
function indexSteps(flows, canSupply = () => true) {
  const getBySink = buildIndex(flows, (flow) => flow.sink);
  const getBySource = buildIndex(flows, (flow) => flow.source);
  return memoizeByFilters(() => {
    const matchKinds = getShownMatchKinds();
    /** @param {Match} match */
    const isShownMatch = ({ matchKind }) => matchKinds.has(matchKind);
    /** @param {T} flow */
    const getMatches = (flow) => getReadMatches(`${flow.activity} ${flow.source}`).filter(isShownMatch);
    /** A source that matches nothing is kept, as it is still read. @param {T} flow */
    const buildOwnSteps = (flow) =>
      report.assets[flow.source].isListed || getMatches(flow).length === 0 ? [{ ...flow, matchKind: "" }] : [];
    /** @param {T} flow @param {Match} match */
    const buildMatchedStep = (flow, { written, matchKind }) => ({ ...flow, source: written, matchKind });
    /** @param {T} flow */
    const buildSteps = (flow) => [
      ...buildOwnSteps(flow),
      ...getMatches(flow)
        .filter(({ written }) => canSupply(flow, written))
        .map((match) => buildMatchedStep(flow, match)),
    ];
    /** Return the steps on one side of `asset`, of the flows that satisfy `predicate`.
     * @param {number} asset @param {Side} side @param {(flow: T) => boolean} predicate */
    const findSteps = (asset, side, predicate = () => true) => {
      if (side === "upstream") return getBySink(asset).filter(predicate).flatMap(buildSteps);
      const matchedSteps = getMatchesByWritten(asset)
        .filter(isShownMatch)
        .flatMap((match) =>
          getBySource(match.read)
            .filter((flow) => flow.activity === match.activity && predicate(flow) && canSupply(flow, asset))
            .map((flow) => buildMatchedStep(flow, match)),
        );
      return [...getBySource(asset).filter(predicate).flatMap(buildOwnSteps), ...matchedSteps];
    };
    return {
      findSteps,
      upstream: memoize((/** @type {number} */ asset) => findSteps(asset, "upstream")),
      downstream: memoize((/** @type {number} */ asset) => findSteps(asset, "downstream")),
    };
  });
}

export const getSteps = indexSteps(report.flows);

export function listAllSteps() {
  return [...report.assets.keys()].flatMap(getSteps().upstream);
}

function loadColumnEdges() {
  /** @type {ColumnData} */
  const { texts, rows } = JSON.parse(getElement("column-data").textContent);
  /** The column names of each asset, by their lower-case form. @type {Map<string, string>[]} */
  const names = report.assets.map(() => new Map());
  const writtenNames = report.assets.map(() => new Set());
  const edges = rows.map(([activity, source, sink, ...textIndexes]) => {
    const [sourceColumn, sinkColumn, transformation, expression, position] = textIndexes.map((index) => texts[index]);
    const isIndirect = sinkColumn === "";
    names[source].set(sourceColumn.toLowerCase(), sourceColumn);
    if (!isIndirect) {
      names[sink].set(sinkColumn.toLowerCase(), sinkColumn);
      writtenNames[sink].add(sinkColumn.toLowerCase());
    }
    return { activity, source, sourceColumn, sink, sinkColumn, isIndirect, transformation, expression, position };
  });
  /** Of the assets that a wildcard matches, one with known columns supplies only those, by name.
   * @param {{ sourceColumn: string }} edge @param {number} written */
  const canSupply = ({ sourceColumn }, written) => {
    const known = writtenNames[written];
    return known.size === 0 || known.has("*") || known.has(sourceColumn.toLowerCase()) || /^[*#]/.test(sourceColumn);
  };
  return { names, getSteps: indexSteps(edges, canSupply) };
}

/** Loaded on first use, since column edges can be most of the file. @type {ReturnType<typeof loadColumnEdges> | undefined} */
let columnEdges;

function getColumnEdges() {
  columnEdges ??= loadColumnEdges();
  return columnEdges;
}

export function getColumnSteps() {
  return getColumnEdges().getSteps();
}

const getHandoffKeys = memoizeByFilters(
  () => new Set(getMatchedHandoffs().map(({ producer, consumer, asset }) => `${producer} ${asset} ${consumer}`)),
);

/** Return the asset that `step` leads to on `side`. @param {Step} step @param {Side} side */
export function getFarEnd(step, side) {
  return side === "upstream" ? step.source : step.sink;
}

/** Return whether data passes between `previous` and `next`, which meet at one asset.
 * A name with a run-time part can denote different data for two activities, so there a hand-off must join them.
 * @param {Step} previous @param {Step} next @param {Side} side */
export function isContinuation(previous, next, side) {
  const [writer, reader] = side === "upstream" ? [next, previous] : [previous, next];
  return (
    report.assets[writer.sink].isFixed ||
    writer.activity === reader.activity ||
    getHandoffKeys().has(`${writer.activity} ${writer.sink} ${reader.activity}`)
  );
}

/** @param {number} asset */
export function isAssetShown(asset) {
  return !report.assets[asset].isOperational || isShown("operational");
}

/** @param {Step} step */
export function getStepConfidence({ matchKind }) {
  return matchKind ? report.matchKinds[matchKind].confidence : "proven";
}

/** Return the columns that activities read from or write to `asset` under its own name. @param {number} asset */
export function getOwnColumns(asset) {
  return [...getColumnEdges().names[asset].values()];
}

/** Return the columns of `asset` that have lineage, those read through a wildcard that matches only it included.
 * @param {number} asset */
export function getAssetColumns(asset) {
  const reads = new Set(getMatchesByWritten(asset).map((match) => match.read));
  const matchedReads = [...reads].filter((read) => getMatchesByRead(read).every(({ written }) => written === asset));
  const names = new Map([...matchedReads, asset].flatMap((other) => [...getColumnEdges().names[other]]));
  return [...names.values()].sort(compareText);
}
