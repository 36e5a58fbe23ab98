export const SCRATCH = `${process.cwd()}/.scratch/bench`;
export const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 5);

export function percentile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))] ?? NaN;
}

const brief = (value: number): string => (value >= 100 || value === 0 ? value.toFixed(0) : value.toPrecision(3));

/** Each contestant's figures, round by round. */
export class Figures {
  readonly #rows = new Map<string, Map<string, number[]>>();

  add(contestant: string, figures: Readonly<Record<string, number>>): void {
    console.error(
      `  ${contestant}: ${Object.entries(figures)
        .map(([name, value]) => `${name} ${brief(value)}`)
        .join(", ")}`,
    );
    for (const [name, value] of Object.entries(figures)) {
      const row = this.#rows.get(name) ?? new Map<string, number[]>();
      this.#rows.set(name, row.set(contestant, [...(row.get(contestant) ?? []), value]));
    }
  }

  /** Each median with its spread, and beside each other contestant the ratio of `subject` to it. */
  print(title: string, subject?: string): void {
    console.log(`\n${title}`);
    const rows = [...this.#rows].flatMap(([figure, row]) => {
      const ours = percentile(row.get(subject ?? "") ?? [], 0.5);
      return [...row].map(([contestant, values]) => {
        const median = percentile(values, 0.5);
        const ratio = ours / median;
        return {
          figure,
          contestant,
          median: brief(median),
          spread: `${brief(Math.min(...values))} to ${brief(Math.max(...values))}`,
          ratio: contestant !== subject && Number.isFinite(ratio) ? ratio.toFixed(2) : "",
        };
      });
    });
    console.table(rows);
  }
}

/** Interleaves the contestants, starting each round with the next one. */
export async function rounds<T>(
  contestants: readonly T[],
  run: (contestant: T) => Promise<void> | void,
): Promise<void> {
  for (let round = 0; round < ROUNDS; round++) {
    for (const index of contestants.keys()) await run(contestants[(index + round) % contestants.length] as T);
  }
}
