export default { files: ['test/install/*.check.js'], workerThreads: false, timeout: '15m' };
