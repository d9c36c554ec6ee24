export default { files: ['test/perf/*.bench.js'], workerThreads: false, timeout: '30m' };
