import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { PassThrough } from "node:stream";
import { finished } from "node:stream/promises";
import Docker from "dockerode";
import { repositoryFiles, until } from "./util.ts";

/** What a hardened deployment asks for. /dev/shm stays at Docker's 64 MB. */
const CONFINED = { ReadonlyRootfs: true, CapDrop: ["ALL"], SecurityOpt: ["no-new-privileges"] };

/** The user's engine, with the real Dockerfile built on it. `close` removes all that was made through it. */
export async function openEngine() {
  const docker = new Docker();
  await docker.ping().catch((error) => {
    throw new Error(
      `no Docker engine answers (${error.code ?? error.message}). Start one or set DOCKER_HOST; as root on Debian, .ci/with-docker starts a private one`,
    );
  });
  const id = `tabtrail-test-${randomBytes(4).toString("hex")}`;
  const made = { containers: [], volumes: [], layers: [] };

  async function close() {
    for (const container of made.containers.toReversed())
      await container.remove({ force: true, v: true }).catch(() => {});
    for (const name of made.volumes) await docker.getVolume(name).remove();
    for (const name of [id, ...made.layers.toReversed()])
      await docker
        .getImage(name)
        .remove({ noprune: true })
        .catch(() => {});
  }

  const { TABTRAIL_TEST_BASE: base, TABTRAIL_TEST_CHROMIUM: chromium } = process.env;
  const buildargs = {
    NPM_REGISTRY: execFileSync("npm", ["config", "get", "registry"], { encoding: "utf8" }).trim(),
    ...(base && { BASE: base }),
    ...(chromium && { CHROMIUM: chromium }),
  };
  const existing = new Set((await docker.listImages({ all: true })).map(({ Id }) => Id.slice(7, 19)));
  const src = repositoryFiles().filter((path) => !/^(tst|docs)\//.test(path));
  const build = await docker.buildImage(
    { context: process.cwd(), src },
    { t: id, dockerfile: "docker/Dockerfile", buildargs, networkmode: "host", forcerm: true },
  );
  const events = await new Promise((resolve, reject) =>
    docker.modem.followProgress(build, (error, all) => (error ? reject(error) : resolve(all))),
  );
  const output = events.map((event) => event.stream ?? event.error ?? "").join("");
  for (const [, layer] of output.matchAll(/^ ---> ([0-9a-f]{12})$/gm))
    if (!existing.has(layer)) made.layers.push(layer);
  if (events.some(({ error }) => error)) {
    await close();
    throw new Error(`the image did not build:\n${output.slice(-3000)}`);
  }

  async function collect(stream) {
    const [stdout, stderr] = [new PassThrough(), new PassThrough()];
    const texts = [stdout, stderr].map(async (each) => Buffer.concat(await each.toArray()).toString());
    docker.modem.demuxStream(stream, stdout, stderr);
    await finished(stream, { writable: false });
    for (const each of [stdout, stderr]) each.end();
    return { stdout: await texts[0], stderr: await texts[1] };
  }

  /** `beside` shares that container's loopback; otherwise it has no network. */
  async function start({ beside = undefined, volume = undefined, ...config } = {}) {
    const NetworkMode = beside ? `container:${beside.id}` : "none";
    const container = await docker.createContainer({
      Image: id,
      ...config,
      HostConfig: { ...CONFINED, NetworkMode, Binds: volume ? [`${volume}:/logs`] : [] },
    });
    made.containers.push(container);
    const output = collect(await container.attach({ stream: true, stdout: true, stderr: true }));
    await container.start();
    return Object.assign(container, {
      ended: async () => ({ code: (await container.wait()).StatusCode, ...(await output) }),
      async run(...Cmd) {
        const exec = await container.exec({ Cmd, AttachStdout: true, AttachStderr: true });
        return (await collect(await exec.start({}))).stdout;
      },
      healthy: () =>
        until(
          async () => (await container.inspect()).State.Health.Status === "healthy",
          "a healthy container",
          120_000,
        ),
    });
  }

  return {
    docker,
    image: id,
    start,
    run: async (config) => (await start(config)).ended(),
    async volume() {
      made.volumes.push(`${id}-${made.volumes.length}`);
      await docker.createVolume({ Name: made.volumes.at(-1) });
      return made.volumes.at(-1);
    },
    close,
  };
}

/** A container that runs a module of Node's, which can import the image's packages. */
export const script = (code) => ({ Entrypoint: ["node", "--input-type=module", "-e", code], WorkingDir: "/app" });
