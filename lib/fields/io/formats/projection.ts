// Projections, between GeoTIFF's keys and CF's grid mappings. A projection with an EPSG code travels as that code.
import { numbersIn, textOf, type Attributes } from './types.js';

/** GeoTIFF's keys by their numbers (OGC 19-008r4). */
export type GeoKeys = Map<number, number | string>;

export const Key = {
  modelType: 1024,
  rasterType: 1025,
  citation: 1026,
  geographicCode: 2048,
  datum: 2050,
  angularUnits: 2054,
  ellipsoid: 2056,
  semiMajorAxis: 2057,
  semiMinorAxis: 2058,
  inverseFlattening: 2059,
  projectedCode: 3072,
  projectedCitation: 3073,
  projection: 3074,
  method: 3075,
  linearUnits: 3076,
} as const;

export const ModelType = { projected: 1, geographic: 2 } as const;
const USER_DEFINED = 32767;
const WGS_84 = { code: 4326, semiMajorAxis: 6378137, inverseFlattening: 298.257223563 };
const WGS_84_UTM = /^32[67]([0-5]\d|60)$/;
const METRE = 9001;
const DEGREE = 9102;
/** By EPSG code: the name that UDUNITS knows, and the length in metres. */
const LENGTHS = new Map<unknown, [units: string, metres: number]>([
  [METRE, ['m', 1]],
  [9002, ['ft', 0.3048]],
  [9003, ['US_survey_foot', 1200 / 3937]],
]);
/** How GDAL and ArcGIS put well-known text in a citation. */
const WKT_CITATION = 'ESRI PE String = ';

/** The keys that may hold each parameter, depending on the method and the writer. The first is the one written. */
const PARAMETER_KEYS = {
  lon: [3080, 3084, 3088, 3095],
  lat: [3081, 3085, 3089],
  parallel1: [3078],
  parallel2: [3079],
  scale: [3092, 3093],
  easting: [3082, 3086, 3090],
  northing: [3083, 3087, 3091],
};
type Parameter = keyof typeof PARAMETER_KEYS;
type Parameters = Partial<Record<Parameter, number>>;

const WKT_NAMES: Record<Parameter, string> = {
  lon: 'central_meridian',
  lat: 'latitude_of_origin',
  parallel1: 'standard_parallel_1',
  parallel2: 'standard_parallel_2',
  scale: 'scale_factor',
  easting: 'false_easting',
  northing: 'false_northing',
};

const MERIDIAN = 'longitude_of_central_meridian';
const ORIGIN = 'longitude_of_projection_origin';
const TRANSVERSE_MERCATOR = 1;
const LAMBERT_TWO_PARALLELS = 8;
const LAMBERT_ONE_PARALLEL = 9;
const POLAR_STEREOGRAPHIC = 15;

/** By GeoTIFF's number for the method: its names in CF and in well-known text, and CF's name for its longitude. */
const METHODS = new Map<unknown, [cf: string, wkt: string, lon: string]>([
  [TRANSVERSE_MERCATOR, ['transverse_mercator', 'Transverse_Mercator', MERIDIAN]],
  [7, ['mercator', 'Mercator_1SP', ORIGIN]],
  [LAMBERT_TWO_PARALLELS, ['lambert_conformal_conic', 'Lambert_Conformal_Conic_2SP', MERIDIAN]],
  [LAMBERT_ONE_PARALLEL, ['lambert_conformal_conic', 'Lambert_Conformal_Conic_1SP', MERIDIAN]],
  [10, ['lambert_azimuthal_equal_area', 'Lambert_Azimuthal_Equal_Area', ORIGIN]],
  [11, ['albers_conical_equal_area', 'Albers_Conic_Equal_Area', MERIDIAN]],
  [12, ['azimuthal_equidistant', 'Azimuthal_Equidistant', ORIGIN]],
  [14, ['stereographic', 'Stereographic', ORIGIN]],
  [
    POLAR_STEREOGRAPHIC,
    ['polar_stereographic', 'Polar_Stereographic', 'straight_vertical_longitude_from_pole'],
  ],
  [21, ['orthographic', 'Orthographic', ORIGIN]],
  [24, ['sinusoidal', 'Sinusoidal', ORIGIN]],
  [28, ['lambert_cylindrical_equal_area', 'Cylindrical_Equal_Area', MERIDIAN]],
]);

const scaleName = (method: unknown): string =>
  method === TRANSVERSE_MERCATOR ? 'scale_factor_at_central_meridian' : 'scale_factor_at_projection_origin';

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

/** Whether a GeoTIFF's projection is one that only a GeoTIFF can state. */
export const isUntranslated = (mapping: Attributes): boolean =>
  mapping.geotiff_keys !== undefined && !mapping.crs_wkt && !mapping.epsg_code;

const wktOf = (mapping: Attributes): string | undefined =>
  textOf(mapping, 'crs_wkt') ?? textOf(mapping, 'spatial_ref');

function epsgOf(mapping: Attributes): number | undefined {
  // Well-known text gives codes to its parts too. That of the whole comes last, one bracket deep.
  const inWkt = /(?:AUTHORITY|ID)\["EPSG", ?"?(\d+)"?\]\]$/.exec(wktOf(mapping) ?? '');
  const stated = ['epsg_code', 'spatial_ref', 'srid'].map((name) =>
    /^(?:.*EPSG:+)?(\d+)$/i.exec(String(mapping[name])),
  );
  const code = Number((inWkt ?? stated.find(Boolean))?.[1]);
  return code > 0 && code < USER_DEFINED ? code : undefined;
}

function keptKeys(mapping: Attributes): GeoKeys | undefined {
  const text = textOf(mapping, 'geotiff_keys');
  const isPair = (pair: unknown): boolean =>
    Array.isArray(pair) && Number.isInteger(pair[0]) && ['number', 'string'].includes(typeof pair[1]);
  try {
    const pairs = JSON.parse(text ?? '') as [number, number | string][];
    return pairs.every(isPair) ? new Map(pairs) : undefined;
  } catch {
    return undefined;
  }
}

/** The keys of a projection that CF's attributes spell out, in which lengths count `metresEach` metres. */
function keysFromParameters(
  mapping: Attributes,
  metresEach: number,
): [number, number | undefined][] | undefined {
  const first = (...names: string[]): number | undefined =>
    names.flatMap((name) => numbersIn(mapping, name)).at(0);
  const found = [...METHODS].find(([, [name]]) => name === textOf(mapping, 'grid_mapping_name'));
  if (!found) return undefined;
  const method = found[0] as number;
  const parallel1 = first('standard_parallel');
  const isPolar = method === POLAR_STEREOGRAPHIC;
  const lat = first('latitude_of_projection_origin');
  const parameters: Parameters = {
    lon: first(found[1][2], MERIDIAN, ORIGIN),
    lat: isPolar ? (parallel1 ?? lat) : lat,
    parallel1: isPolar ? undefined : parallel1,
    parallel2:
      numbersIn(mapping, 'standard_parallel').at(1) ?? (/conic/.test(found[1][0]) ? parallel1 : undefined),
    scale: first(scaleName(method)),
    easting: metresEach * (first('false_easting') ?? 0),
    northing: metresEach * (first('false_northing') ?? 0),
  };
  const semiMajorAxis = first('semi_major_axis', 'earth_radius');
  const inverseFlattening = first('inverse_flattening');
  const ellipsoid: [number, number | undefined][] = [
    [Key.geographicCode, USER_DEFINED],
    [Key.datum, USER_DEFINED],
    [Key.angularUnits, DEGREE],
    [Key.ellipsoid, USER_DEFINED],
    [Key.semiMajorAxis, semiMajorAxis],
    inverseFlattening
      ? [Key.inverseFlattening, inverseFlattening]
      : [Key.semiMinorAxis, first('semi_minor_axis') ?? semiMajorAxis],
  ];
  return [
    [Key.modelType, ModelType.projected],
    ...(semiMajorAxis === undefined ? [[Key.geographicCode, WGS_84.code] as [number, number]] : ellipsoid),
    [Key.projectedCode, USER_DEFINED],
    [Key.projection, USER_DEFINED],
    [Key.method, method],
    [Key.linearUnits, METRE],
    ...Object.entries(parameters).map(([name, value]): [number, number | undefined] => [
      PARAMETER_KEYS[name as Parameter][0],
      value,
    ]),
  ];
}

/** A grid mapping as GeoTIFF's keys. Undefined if GeoTIFF cannot state it. */
export function keysOf(mapping: Attributes, geographic: boolean, metresEach: number): GeoKeys | undefined {
  const kept = keptKeys(mapping);
  if (kept) return kept;
  const code = epsgOf(mapping);
  if (geographic)
    return new Map<number, number>([
      [Key.modelType, ModelType.geographic],
      [Key.geographicCode, code ?? WGS_84.code],
    ]);
  if (code)
    return new Map<number, number>([
      [Key.modelType, ModelType.projected],
      [Key.projectedCode, code],
    ]);
  const spelled = keysFromParameters(mapping, metresEach);
  if (spelled) return new Map(spelled.filter((pair): pair is [number, number] => pair[1] !== undefined));
  const wkt = wktOf(mapping);
  if (!wkt?.startsWith('PROJCS')) return undefined;
  return new Map<number, number | string>([
    [Key.modelType, USER_DEFINED],
    [Key.projectedCitation, WKT_CITATION + wkt],
  ]);
}

/** Parameters in single and in double precision agree to this share. */
const SAME_PARAMETER = 1e-6;

/** Whether nothing that both grid mappings state sets them apart. */
export function sameProjection(a: Attributes, b: Attributes): boolean {
  const [codeA, codeB] = [a, b].map(epsgOf);
  if (codeA && codeB) return codeA === codeB;
  const [nameA, nameB] = [a, b].map((one) => textOf(one, 'grid_mapping_name'));
  if (!nameA || !nameB)
    return wktOf(a) === wktOf(b) && (wktOf(a) !== undefined || a.geotiff_keys === b.geotiff_keys);
  const agrees = (name: string): boolean => {
    const other = numbersIn(b, name);
    return numbersIn(a, name).every(
      (value, i) => !(Math.abs(value - other[i]) > SAME_PARAMETER * Math.abs(value)),
    );
  };
  return (
    nameA === nameB &&
    Object.keys(a)
      .filter((name) => typeof a[name] === 'object')
      .every(agrees)
  );
}
