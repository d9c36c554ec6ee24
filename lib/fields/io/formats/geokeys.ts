// How GeoTIFF states a projection, and what CF calls the same things.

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
export const USER_DEFINED = 32767;
export const WGS_84 = { code: 4326, semiMajorAxis: 6378137, inverseFlattening: 298.257223563 };
export const WGS_84_UTM = /^32[67]([0-5]\d|60)$/;
export const METRE = 9001;
export const DEGREE = 9102;
/** By EPSG code: the name that UDUNITS knows, and the length in metres. */
export const LENGTHS = new Map<unknown, [units: string, metres: number]>([
  [METRE, ['m', 1]],
  [9002, ['ft', 0.3048]],
  [9003, ['US_survey_foot', 1200 / 3937]],
]);
/** How GDAL and ArcGIS put well-known text in a citation. */
export const WKT_CITATION = 'ESRI PE String = ';

/** The keys that may hold each parameter, depending on the method and the writer. The first is the one written. */
export const PARAMETER_KEYS = {
  lon: [3080, 3084, 3088, 3095],
  lat: [3081, 3085, 3089],
  parallel1: [3078],
  parallel2: [3079],
  scale: [3092, 3093],
  easting: [3082, 3086, 3090],
  northing: [3083, 3087, 3091],
};
export type Parameter = keyof typeof PARAMETER_KEYS;
export type Parameters = Partial<Record<Parameter, number>>;

export const MERIDIAN = 'longitude_of_central_meridian';
export const ORIGIN = 'longitude_of_projection_origin';
export const TRANSVERSE_MERCATOR = 1;
const LAMBERT_TWO_PARALLELS = 8;
export const LAMBERT_ONE_PARALLEL = 9;
export const POLAR_STEREOGRAPHIC = 15;

/** By GeoTIFF's number for the method: its names in CF and in well-known text, and CF's name for its longitude. */
export const METHODS = new Map<unknown, [cf: string, wkt: string, lon: string]>([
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

export const scaleName = (method: unknown): string =>
  method === TRANSVERSE_MERCATOR ? 'scale_factor_at_central_meridian' : 'scale_factor_at_projection_origin';
