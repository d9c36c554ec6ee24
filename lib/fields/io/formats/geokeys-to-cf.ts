// A GeoTIFF's projection as a CF grid mapping.
import {
  type GeoKeys,
  Key,
  ModelType,
  USER_DEFINED,
  WGS_84,
  WGS_84_UTM,
  METRE,
  LENGTHS,
  WKT_CITATION,
  PARAMETER_KEYS,
  type Parameter,
  type Parameters,
  TRANSVERSE_MERCATOR,
  LAMBERT_ONE_PARALLEL,
  POLAR_STEREOGRAPHIC,
  METHODS,
  scaleName,
} from './geokeys.js';
import { textOf, type Attributes } from './types.js';

const WKT_NAMES: Record<Parameter, string> = {
  lon: 'central_meridian',
  lat: 'latitude_of_origin',
  parallel1: 'standard_parallel_1',
  parallel2: 'standard_parallel_2',
  scale: 'scale_factor',
  easting: 'false_easting',
  northing: 'false_northing',
};

const doubles = (...values: (number | undefined)[]): Float64Array | undefined =>
  values[0] === undefined ? undefined : Float64Array.from(values.filter((value) => value !== undefined));

function numberIn(keys: GeoKeys, ...names: number[]): number | undefined {
  return names.map((name) => keys.get(name)).find((value) => typeof value === 'number');
}

/** The units of a projected grid's axes. */
export const lengthUnitsOf = (keys: GeoKeys): string | undefined =>
  LENGTHS.get(keys.get(Key.linearUnits) ?? METRE)?.[0];

/** UTM zones are named by a code alone: 326zz and 327zz on WGS 84, and 160zz and 161zz on any datum. */
function utmOf(keys: GeoKeys): Parameters | undefined {
  const zone = [Key.projectedCode, Key.projection]
    .map((key) => /^(?:32([67])|16([01]))([0-5]\d|60)$/.exec(String(keys.get(key))))
    .find(Boolean);
  if (!zone) return undefined;
  const isSouth = zone[1] === '7' || zone[2] === '1';
  return { lat: 0, lon: 6 * Number(zone[3]) - 183, scale: 0.9996, easting: 5e5, northing: isSouth ? 1e7 : 0 };
}

function ellipsoidOf(keys: GeoKeys): { semiMajorAxis: number; inverseFlattening: number } {
  const semiMajorAxis = numberIn(keys, Key.semiMajorAxis);
  if (semiMajorAxis === undefined) return WGS_84;
  const shortfall = semiMajorAxis - (numberIn(keys, Key.semiMinorAxis) ?? semiMajorAxis);
  return {
    semiMajorAxis,
    inverseFlattening: numberIn(keys, Key.inverseFlattening) ?? (shortfall && semiMajorAxis / shortfall),
  };
}

function geographicWkt(keys: GeoKeys): string {
  const { semiMajorAxis, inverseFlattening } = ellipsoidOf(keys);
  const [name, datum] =
    keys.get(Key.geographicCode) === WGS_84.code ? ['WGS 84', 'WGS_1984'] : ['unknown', 'unknown'];
  const spheroid = `SPHEROID["${name}",${semiMajorAxis},${inverseFlattening}]`;
  return `GEOGCS["${name}",DATUM["${datum}",${spheroid}],PRIMEM["Greenwich",0],UNIT["degree",${Math.PI / 180}]]`;
}

/** A projection that the keys spell out, as CF's attributes and as well-known text. */
function spelledOut(keys: GeoKeys): Attributes {
  const utm = utmOf(keys);
  const method = utm ? TRANSVERSE_MERCATOR : keys.get(Key.method);
  const names = METHODS.get(method);
  const length = LENGTHS.get(keys.get(Key.linearUnits) ?? METRE);
  if (!names || !length) return {};
  const parameters: Parameters =
    utm ??
    Object.fromEntries(Object.entries(PARAMETER_KEYS).map(([name, own]) => [name, numberIn(keys, ...own)]));
  const { lon, lat = 0, parallel1, parallel2, scale, easting = 0, northing = 0 } = parameters;
  const listed = (Object.keys(WKT_NAMES) as Parameter[])
    .filter((name) => parameters[name] !== undefined)
    .map((name) => `PARAMETER["${WKT_NAMES[name]}",${String(parameters[name])}]`);
  const projection = parallel1 === undefined ? names[1] : names[1].replace('_1SP', '_2SP');
  // GeoTIFF gives the latitude of true scale where CF gives the pole, and a lone parallel as the origin.
  const isPolar = method === POLAR_STEREOGRAPHIC;
  const hasParallelAsLat = method === LAMBERT_ONE_PARALLEL || (isPolar && Math.abs(lat) !== 90);
  const parallels = hasParallelAsLat ? doubles(lat) : doubles(parallel1, parallel2);
  const { semiMajorAxis, inverseFlattening } = ellipsoidOf(keys);
  return {
    grid_mapping_name: names[0],
    [names[2]]: doubles(lon),
    latitude_of_projection_origin: doubles(isPolar ? 90 * Math.sign(lat) : lat),
    standard_parallel: parallels,
    [scaleName(method)]: parallels ? undefined : doubles(scale),
    false_easting: doubles(easting),
    false_northing: doubles(northing),
    semi_major_axis: doubles(semiMajorAxis),
    inverse_flattening: doubles(inverseFlattening),
    crs_wkt: `PROJCS["unknown",${geographicWkt(keys)},PROJECTION["${projection}"],${listed.join()},UNIT["${length[0] === 'm' ? 'metre' : length[0]}",${length[1]}]]`,
  };
}

/** A GeoTIFF's projection as the attributes of a grid mapping. The keys go along, for a GeoTIFF that is written. */
export function mappingOf(keys: GeoKeys): Attributes {
  const isGeographic = keys.get(Key.modelType) === ModelType.geographic;
  const code = numberIn(keys, isGeographic ? Key.geographicCode : Key.projectedCode) ?? USER_DEFINED;
  const isCoded = code > 0 && code < USER_DEFINED;
  const isOnWgs84 = code === WGS_84.code || WGS_84_UTM.test(String(code));
  const known = isOnWgs84 ? new Map(keys).set(Key.geographicCode, WGS_84.code) : keys;
  const own = isGeographic
    ? { grid_mapping_name: 'latitude_longitude', crs_wkt: geographicWkt(known) }
    : spelledOut(known);
  const geotiff_keys = JSON.stringify([...keys]);
  if (!isCoded) {
    const cited = [...keys.values()].map(String).find((value) => value.startsWith(WKT_CITATION));
    return { ...own, crs_wkt: cited?.slice(WKT_CITATION.length) ?? own.crs_wkt, geotiff_keys };
  }
  // Spelling out any other code would take EPSG's database. GDAL looks it up, given `srid`.
  const spelled = isOnWgs84
    ? { ...own, crs_wkt: textOf(own, 'crs_wkt')?.replace(/]$/, `,AUTHORITY["EPSG","${code}"]]`) }
    : {};
  return { ...spelled, epsg_code: `EPSG:${code}`, srid: `urn:ogc:def:crs:EPSG::${code}`, geotiff_keys };
}
