/** The resource that the clients guard: it refuses a token that is older than one that it has seen. */
export function fencedCounter() {
  let newest = 0;
  const counter = {
    value: 0,
    writes: 0,
    refused: 0,
    /** Gives undefined to a holder that has been superseded. */
    answer(step: 'read' | 'write', token: number, value?: number): number | undefined {
      if (token < newest) return void counter.refused++;
      newest = token;
      if (step === 'write') {
        counter.value = value;
        counter.writes++;
      }
      return counter.value;
    },
  };
  return counter;
}
