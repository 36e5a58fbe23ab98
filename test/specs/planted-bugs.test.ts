import { checkConvergence, checkSpecs } from "kubewright/testing";
import { expect, test, vi } from "vitest";
import { BUGS, SAMPLE, Site, siteController } from "./planted-bugs.js";

const check = (bug, options) => checkSpecs({ controllers: [siteController(bug)], sample: SAMPLE, ...options });

test("the right controller passes, and its forgotten field is named", async () => {
  expect(await check()).toEqual({ cases: 20, changedNothing: ["spec.forgotten"], notTried: [] });
});

// To save time, the other fields are fixed.
const only = (field) => ({
  fixed: [...Object.keys(SAMPLE[0].spec), "forgotten"].filter((it) => it !== field).map((it) => `spec.${it}`),
  cases: 4,
});

test.each(BUGS.filter(([, , words]) => words))("a controller that %s is caught", async (bug, field, words) => {
  await expect(check(bug, only(field))).rejects.toThrow(words);
});

test.each(BUGS.filter(([, , words]) => !words))(
  "a controller that %s is wrong in every order, so it passes",
  async (bug, field) => {
    expect(await check(bug, only(field))).toMatchObject({ changedNothing: [] });
  },
);

test("a failure has the smallest change, both specs, and a command that replays it", async () => {
  const { message } = await check("leaves a status field behind", { ...only("tls"), seed: 2 }).catch((error) => error);
  expect(message).toMatch(/\nSpec A: .*"tls".*\nSpec B: (?!.*"tls").*\nThe change: without spec.tls\n/);
  const [, seed, number] = /KUBEWRIGHT_SPEC_SEED=(\d+) KUBEWRIGHT_SPEC_CASE=(\d+) npm test$/.exec(message);
  vi.stubEnv("KUBEWRIGHT_SPEC_SEED", seed).stubEnv("KUBEWRIGHT_SPEC_CASE", number);
  await expect(check("leaves a status field behind", only("tls")).finally(vi.unstubAllEnvs)).rejects.toThrow(message);
});

test("a check in which no run gets past a require fails", async () => {
  await expect(check(undefined, { sample: SAMPLE.slice(0, 1) })).rejects.toThrow(
    /^Nothing can be tested.*settings does not exist/,
  );
  const scenario = { create: ({ client }) => client.create(Site, SAMPLE[0]) };
  await expect(checkConvergence({ controllers: [siteController()], scenario })).rejects.toThrow(
    "The scenario tests nothing",
  );
});
