import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

// Imports point one way: each folder of lib/ may use only those after it.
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
  layers.slice(1).map((layer, i) => ({
    files: [`lib/${layer}/**`],
    rules: {
      'no-restricted-imports': [
        'error',
        { patterns: ['../index.js', ...layers.slice(0, i + 1).map((above) => `../${above}/*`)] },
      ],
    },
  })),
);
