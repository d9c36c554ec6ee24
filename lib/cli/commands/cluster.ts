import type { ClusterOptions } from '../../index.js';
import { action, line } from '../context.js';
import { command, IMAGES, number, size, TEMPLATE_SIZE, withTemplate } from '../flags.js';

export const clusterCommand = withTemplate(
  command('cluster', 'sort images into groups, and learn a template of each', 'photos/ -k 3 -o groups.npz')
    .argument('<images...>', IMAGES)
    .requiredOption('-k <n>', 'the number of clusters', number)
    .requiredOption('-o, --output <model.npz>', 'where the model goes')
    .option('--size <WxH>', TEMPLATE_SIZE, size)
    .option('--align', "align each cluster's images before its template is learned"),
  '400, or fewer for a small template',
).action(
  action<ClusterOptions & { output: string; boxes?: string }>(
    async ({ args, flags: { output, boxes, ...flags }, options, prepare }) => {
      const { cluster } = await import('../../images/models/mixture.js');
      const model = await cluster(await prepare({ images: args, boxes, outputs: [output] }), {
        ...flags,
        ...options,
      });
      await model.save(output);
      return {
        json: model.assignments,
        text: model.assignments.map((own) => line(String(own.cluster), own.file)).join('\n'),
      };
    },
  ),
);
