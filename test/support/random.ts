/** Picks one of the choices each time, in an order that the seed fixes. Mulberry32. */
export function randomFrom(seed: number) {
  return <T>(choices: T[]): T => {
    seed = (seed + 0x6d2b79f5) | 0;
    let t = Math.imul(seed ^ (seed >>> 15), 1 | seed);
    t = (t + Math.imul(t ^ (t >>> 7), 61 | t)) ^ t;
    return choices[((t ^ (t >>> 14)) >>> 0) % choices.length];
  };
}
