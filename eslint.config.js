import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

// Imports point one way: each folder of lib/ may use only those after it, and only backend touches the addon.
const layers = ['cli', 'batch', 'models', 'io', 'render', 'recognition', 'ppca', 'frame', 'backend', 'core'];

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
  layers.map((layer, i) => {
    const above = layers.slice(0, i).map((name) => `${name}/`);
    const banned = [
      ...above,
      ...(layer === 'cli' ? [] : ['index.js']),
      ...(layer === 'backend' ? [] : ['backend/addon.js', 'backend/handle.js']),
    ];
    // A selector's pattern cannot hold a slash.
    const path = `/^(\\W\\W\\W)+(${banned.join('|').replaceAll('/', '\\W')})/`;
    const selector = `:matches(ImportDeclaration, ImportExpression, ExportNamedDeclaration)[source.value=${path}]`;
    return {
      files: [`lib/${layer}/**`],
      rules: {
        'no-restricted-syntax': ['error', { selector, message: `lib/${layer} may not import this.` }],
      },
    };
  }),
);
