import { open } from 'node:fs/promises';

const WIDTH = 12;

/** A number in a file that all the shops share. Reading it and writing it are two steps, as in any database. */
export async function openStock(path: string) {
  const file = await open(path, 'r+');
  return {
    async read(): Promise<number> {
      const { buffer } = await file.read(Buffer.alloc(WIDTH, ' '), 0, WIDTH, 0);
      return Number(buffer.toString());
    },
    async write(cars: number): Promise<void> {
      await file.write(String(cars).padEnd(WIDTH), 0);
    },
    close: () => file.close(),
  };
}
