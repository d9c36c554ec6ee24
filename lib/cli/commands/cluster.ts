import { OptionError } from '../../core/errors.js';
import type { Assignment, ClusterOptions } from '../../index.js';
import { action, line, type Output } from '../context.js';
import { command, IMAGES, number, size, TEMPLATE_SIZE, withTemplate } from '../flags.js';

const shown = (json: readonly Assignment[]): Output => ({
  json,
  text: json.map((own) => line(String(own.cluster), own.file)).join('\n'),
});

/** The labels do not depend on the templates' flags, so one that is given for labels alone is a mistake. */
function refuseTemplateFlags({ k: _k, normalize, ...others }: ClusterOptions): void {
  const given = normalize === false ? 'noNormalize' : Object.keys(others).at(0);
  if (given)
    throw new OptionError(given, 'applies only to templates. Give -o to learn them, or leave it out');
}

export const clusterCommand = withTemplate(
  command('cluster', 'sort images into groups, and learn a template of each', 'photos/ -k 3 -o groups.npz')
    .argument('<images...>', IMAGES)
    .requiredOption('-k <n>', 'the number of clusters', number)
    .option('-o, --output <model.npz>', 'where the model goes; without it, no templates are learned')
    .option('--size <WxH>', TEMPLATE_SIZE, size)
    .option('--align', "align each cluster's images before its template is learned"),
).action(
  action<ClusterOptions & { output?: string; boxes?: string }>(
    async ({ args, flags: { output, boxes, ...flags }, options, prepare }) => {
      if (output === undefined) refuseTemplateFlags(flags);
      const opening = prepare({ images: args, boxes, outputs: [output] });
      if (output === undefined) {
        const [images, { clusterLabels }] = await Promise.all([
          opening,
          import('../../images/models/recognisers/labels.js'),
        ]);
        return shown(await clusterLabels(images, { k: flags.k, ...options }));
      }
      const [images, { cluster }] = await Promise.all([
        opening,
        import('../../images/models/recognisers/mixture.js'),
      ]);
      const model = await cluster(images, { ...flags, ...options });
      await model.save(output);
      return shown(model.assignments);
    },
  ),
);
