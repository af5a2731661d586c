import { Scrubber } from "../../dist/protocol/redact/scrubber.js";
import { seeded } from "../support/util.ts";
import { interleave, reportRatios, timed } from "./measure.ts";

export async function scrubbing() {
  const random = seeded(3);
  const word = (length) =>
    Array.from({ length }, () => "abcdefghijklmnopqrstuvwxyzABCDEFGHIJ0123456789 &é!"[Math.floor(random() * 50)]).join(
      "",
    );
  const secrets = Array.from({ length: 1000 }, () => word(8 + Math.floor(random() * 16)));
  // URLs, errors and prose as a log has them; one in fifty holds the secret that both scrubbers know.
  const texts = Array.from({ length: 5000 }, (_, n) => {
    const value = n % 50 === 0 ? secrets[0] : word(12);
    return [
      `https://shop.test/products/${n}?q=${encodeURIComponent(value)}&sort=price`,
      `TimeoutError: waiting for getByRole('button', { name: ${JSON.stringify(value)} }) to be visible, enabled and stable`,
      `Please deliver order ${n} to the side door, and ring twice. ${value}`,
    ][n % 3];
  });
  const against = (count) => {
    const scrubber = new Scrubber(secrets.slice(0, count));
    return () => timed(() => texts.map((text) => scrubber.scrub(text)));
  };
  const times = await interleave({ "1 secret": against(1), control: against(1), "1,000 secrets": against(1000) }, 30);
  reportRatios("scrubbing 5,000 strings", times, { "1,000 secrets": "at most 2" });
}
