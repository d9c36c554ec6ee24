// CF's grid mappings: whether two are the same, and their keys in a GeoTIFF.
import {
  type GeoKeys,
  Key,
  ModelType,
  USER_DEFINED,
  WGS_84,
  METRE,
  DEGREE,
  WKT_CITATION,
  PARAMETER_KEYS,
  type Parameter,
  type Parameters,
  MERIDIAN,
  ORIGIN,
  POLAR_STEREOGRAPHIC,
  METHODS,
  scaleName,
} from './geokeys.js';
import { numbersIn, textOf, type Attributes } from './types.js';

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
  // A code cannot be compared with parameters.
  if (Boolean(nameA) !== Boolean(nameB)) return true;
  if (!nameA) return wktOf(a) === wktOf(b) && (wktOf(a) !== undefined || a.geotiff_keys === b.geotiff_keys);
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
