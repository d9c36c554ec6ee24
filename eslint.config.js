import js from '@eslint/js';
import imports from 'eslint-plugin-import-x';
import globals from 'globals';
import ts from 'typescript-eslint';

// Imports point one way: a folder of lib/ may use only those in the rows below it, and none in its own row.
const LAYERS = [['cli'], ['batch'], ['images', 'fields'], ['files', 'report', 'addon'], ['core']];
const IMAGE_LAYERS = [['models'], ['io'], ['render'], ['recognition'], ['morph'], ['frame'], ['kernels']];

/** For each folder, the others in its row and those above it. @param {string[][]} rows @param {string} parent */
const zonesOf = (rows, parent) =>
  rows.flatMap((row, i) =>
    row.flatMap((folder) =>
      [...rows.slice(0, i).flat(), ...row.filter((other) => other !== folder)].map((banned) => ({
        target: `${parent}/${folder}`,
        from: `${parent}/${banned}`,
      })),
    ),
  );

const zones = [
  ...zonesOf(LAYERS, 'lib'),
  ...zonesOf(IMAGE_LAYERS, 'lib/images'),
  // The modules at the top join the two products.
  {
    target: LAYERS.slice(2)
      .flat()
      .map((folder) => `lib/${folder}`),
    from: 'lib/*.ts',
  },
];

export default ts.config(
  { ignores: ['build', 'dist', 'demo'] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: { 'no-unused-vars': ['error', { argsIgnorePattern: '^_' }] },
  },
  {
    files: ['lib/**/*.ts'],
    extends: ts.configs.strictTypeChecked,
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-unused-vars': ['error', { varsIgnorePattern: '^_', argsIgnorePattern: '^_' }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
    },
  },
  {
    files: ['lib/**/*.ts'],
    plugins: { imports },
    settings: {
      'import-x/extensions': ['.ts'],
      'import-x/resolver-next': [imports.createNodeResolver({ extensionAlias: { '.js': ['.ts', '.js'] } })],
    },
    rules: {
      'imports/no-restricted-paths': ['error', { zones }],
      'imports/no-cycle': ['error', { ignoreExternal: true }],
      'no-restricted-syntax': [
        'error',
        {
          selector: 'NewExpression[callee.name=/^(Range|Type)?Error$/]',
          message: 'Throw one of the errors in lib/core/errors.ts, which have a code.',
        },
      ],
    },
  },
);
