const KEY = "tabtrail-theme";
const { dataset } = document.documentElement;

/** A browser may give a page from a file no storage. */
function inStorage<T>(work: (storage: Storage) => T): T | undefined {
  try {
    return work(localStorage);
  } catch {
    return undefined;
  }
}

export function restoreTheme(): void {
  const theme = inStorage((storage) => storage.getItem(KEY));
  if (theme) dataset.theme = theme;
}

export function toggleTheme(): void {
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const theme = isDark ? "light" : "dark";
  dataset.theme = theme;
  inStorage((storage) => storage.setItem(KEY, theme));
}
