// A worker process: calls the function that each message names, and sends back its result.

// tsx turns source maps on, which would slow every contender that makes an Error.
process.setSourceMapsEnabled(false);

process.on('disconnect', () => process.exit());
process.on('message', async ({ file, task, args }: { file: string; task: string; args: unknown[] }) => {
  try {
    const tasks = await import(`./${file}.ts`);
    process.send?.({ value: await tasks[task](...args) });
  } catch (error) {
    process.send?.({ error: error instanceof Error ? error.stack : String(error) });
  }
});
