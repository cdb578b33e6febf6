export interface Plant {
  readonly module: string;
  readonly replace: string;
  readonly by: string;
}
export const PLANTS: Readonly<Record<string, Plant>> = {};
