// Scripts for a page: one leaves a trace in every store that a browser has, and the other names those that it finds.
export const LEAVES_TRACES = (worker) => `async () => {
  document.cookie = "trace=1; max-age=600";
  localStorage.trace = sessionStorage.trace = 1;
  await new Promise((done) => (indexedDB.open("trace").onsuccess = done));
  await (await caches.open("trace")).put("/trace", new Response(""));
  await navigator.serviceWorker.register("${worker}");
  return "left";
}`;

export const FINDS_TRACES = `async () => {
  const found = {
    cookie: document.cookie.includes("trace"),
    local: localStorage.trace,
    session: sessionStorage.trace,
    database: (await indexedDB.databases()).length,
    cache: (await caches.keys()).length,
    worker: (await navigator.serviceWorker.getRegistrations()).length,
    permission: (await navigator.permissions.query({ name: "geolocation" })).state === "granted",
  };
  return Object.keys(found).filter((name) => found[name]).join(" ");
}`;
