import { action, line } from '../context.js';
import { command, IMAGES } from '../flags.js';
import { loadModels } from '../models.js';

export const scoreCommand = command('score', 'say how well each image matches a model', 'cat.npz photos/')
  .argument('<model.npz>', 'a model, or a folder of models')
  .argument('<images...>', IMAGES)
  .action(
    action(async ({ args: [path, ...paths], options, prepare }) => {
      const { evaluateWith } = await import('../../images/models/score.js');
      const { models, names } = await loadModels(path);
      const images = await prepare({ images: paths });
      const scores = await evaluateWith(models, images, options);
      const json = images.flatMap(({ name: file }, i) =>
        names.map((model, m) => ({ file, model, ...scores[m][i] })),
      );
      return { json, text: json.map((row) => line(row.score.toFixed(1), row.file, row.model)).join('\n') };
    }),
  );
