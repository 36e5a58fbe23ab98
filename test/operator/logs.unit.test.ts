import { expect, onTestFinished, test, vi } from "vitest";
import { createLogger } from "../../runtime/operator/logs.js";

test("a JSON log has one line for each entry, whatever its fields hold", () => {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  const loop = {};
  loop.self = loop;
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "key" }, data: { a: "hidden" } };
  const logger = createLogger("info", "json");
  logger.debug("Left out");
  logger.warn("100%s\nsure", { big: 2n ** 64n, loop, secret, level: "mine" });
  expect(write).toHaveBeenCalledOnce();
  const [line] = write.mock.calls[0];
  expect(line).toMatch(/^\{"level":"warn","ts":"[\d:.TZ-]+",.*\}\n$/);
  expect(line).not.toContain("hidden");
  expect(JSON.parse(line)).toMatchObject({ msg: "100%s\nsure", big: "18446744073709551616", secret: { name: "key" } });
});
