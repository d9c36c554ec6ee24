/** Input past these is refused before any work starts. docs/api.md lists them. */
export const limits = {
  imagePixels: 2 ** 26,
  imageSide: 2 ** 15,
  /** In one call. */
  images: 2 ** 20,
  templateSide: 1024,
  wavelets: 2000,
  shift: 16,
  scale: 16,
  dog: 1024,
  bands: 16,
  chains: 2 ** 14,
  iterations: 10_000,
  leapfrogSteps: 1000,
  samples: 2 ** 20,
  clusters: 100,
  parts: 4096,
  classes: 1000,
  /** Of the size that a codebook's or a classifier's images are brought to. */
  sceneSide: 512,
  /** How many times a scene may be magnified in the search for small objects. */
  enlargement: 8,
  restorePixels: 2 ** 22,
  /** Node 20 cannot hold a larger buffer. */
  arrayBytes: 2 ** 32 - 2 ** 12,
  modelBytes: 2 ** 30,
} as const;
