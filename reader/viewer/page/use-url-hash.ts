import { useLayoutEffect, useState } from "preact/hooks";

/** What the page shows, as its address has it: `?search=…&finding=…#entry`. */
export interface Address {
  entry: number | undefined;
  search: string;
  finding: string;
}

function read(): Address {
  const query = new URLSearchParams(location.search);
  const entry = Number(/^#(?:entry=)?([\d.]+)$/.exec(location.hash)?.[1]) || undefined;
  return { entry, search: query.get("search") ?? "", finding: query.get("finding") ?? "" };
}

export function useAddress(): [Address, (change: Partial<Address>) => void] {
  const [address, setAddress] = useState(read);
  useLayoutEffect(() => {
    const onChange = (): void => setAddress(read());
    addEventListener("popstate", onChange);
    return () => removeEventListener("popstate", onChange);
  }, []);
  useLayoutEffect(() => {
    const { entry, ...filters } = address;
    const query = new URLSearchParams(Object.entries(filters).filter(([, value]) => value)).toString();
    history.replaceState(null, "", `${location.pathname}${query && `?${query}`}${entry ? `#${entry}` : ""}`);
  }, [address]);
  return [address, (change) => setAddress((known) => ({ ...known, ...change }))];
}
