/** The functions that a test may use. Each is written at the end of the file if it does. */
export const HELPERS: Record<string, string> = {
  secret: `/** Text that the log withheld. */
function secret(name) {
  if (process.env[name] === undefined) throw new Error(\`set the variable \${name}\`);
  return process.env[name];
}`,

  followNavigations: `/** Gives a function that waits for a tab's next navigation to an address, and gives the address's match. */
function followNavigations(context) {
  const visits = new Map();
  const follow = (page) => {
    let [last, isLoading] = [page.url(), false];
    visits.set(page, [last]);
    page.on("request", (request) => (isLoading ||= request.isNavigationRequest()));
    page.on("framenavigated", (frame) => {
      if (frame !== page.mainFrame()) return;
      if (isLoading || frame.url() !== last) visits.get(page).push(frame.url());
      [last, isLoading] = [frame.url(), false];
    });
  };
  context.pages().forEach(follow);
  context.on("page", follow);
  return async (page, address) => {
    const paths = () => visits.get(page).map((url) => (url.startsWith(\`\${BASE_URL}/\`) ? url.slice(BASE_URL.length) : url));
    const isText = typeof address === "string";
    await expect.poll(paths, { timeout: 15_000 }).toContainEqual(isText ? address : expect.stringMatching(address));
    const index = paths().findIndex((path) => (isText ? path === address : address.test(path)));
    const match = isText ? [] : address.exec(paths()[index]);
    visits.get(page).splice(0, index + 1);
    await page.waitForLoadState();
    return match;
  };
}`,

  followRequests: `/** Gives a function that waits for the app to finish with a step, as the agent did, so that the next does not overtake it. */
function followRequests(context) {
  const pause = (ms) => new Promise((done) => setTimeout(done, ms));
  const ended = async (request) => (await request.response())?.finished();
  const answers = [];
  context.on("request", (request) => answers.push(ended(request).catch(() => {}).then(() => pause(500))));
  return async () => {
    await pause(500);
    await Promise.race([Promise.all(answers), pause(5000)]);
    answers.length = 0;
  };
}`,

  input: `/** One event of an agent that worked from screenshots. */
async function input(page, method, params) {
  page.inputSession ??= await page.context().newCDPSession(page);
  await page.inputSession.send(method, params);
}`,
};
